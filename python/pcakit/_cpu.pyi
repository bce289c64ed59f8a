#: The builds of the extension that this CPU can run, fastest first.
variants: str
