// Things that are made when first needed, and then kept.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

namespace pcakit {

/// Holds at most one object of each type. It takes no lock, so threads may share it and a fork
/// cannot leave it stuck. A copy starts empty.
class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) {}
  Memo& operator=(const Memo&) {
    delete head_.exchange(nullptr);
    return *this;
  }
  ~Memo() { delete head_.load(); }

  /// The Form that was made earlier, or else Form(arguments...).
  template <class Form, class... Arguments>
  const Form& get(Arguments&&... arguments) const {
    std::unique_ptr<Held<Form>> fresh;
    for (Entry* head = head_;;) {
      for (const Entry* entry = head; entry; entry = entry->next) {
        if (entry->type == &Held<Form>::tag) return static_cast<const Held<Form>*>(entry)->form;
      }
      if (!fresh) fresh = std::make_unique<Held<Form>>(std::forward<Arguments>(arguments)...);
      fresh->next = head;
      if (head_.compare_exchange_strong(head, fresh.get())) return fresh.release()->form;
      fresh->next = nullptr;
    }
  }

 private:
  struct Entry {
    virtual ~Entry() { delete next; }
    const void* type = nullptr;
    Entry* next = nullptr;
  };

  template <class Form>
  struct Held : Entry {
    template <class... Arguments>
    explicit Held(Arguments&&... arguments) : form(std::forward<Arguments>(arguments)...) {
      type = &tag;
    }
    static inline char tag;  // its address stands for the type
    const Form form;
  };

  mutable std::atomic<Entry*> head_{nullptr};
};

}  // namespace pcakit
