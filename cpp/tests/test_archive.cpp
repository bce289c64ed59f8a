// Saving, loading, and files that are not what they should be.
#include <unistd.h>

#include <fstream>

#include "reference.hpp"
#include "runtime/platform.hpp"

namespace pcakit::tests {
namespace {

namespace fs = std::filesystem;

struct Folder {
  Folder() { fs::create_directory(path); }
  ~Folder() { fs::remove_all(path); }
  const fs::path path = fs::temp_directory_path() / text("pcakit-tests-", getpid());
};

template <class Model>
Archive archive_of(const Model& model) {
  Archive archive;
  put(archive, model);
  return archive;
}

TEST(a_wide_regression_is_saved_without_its_scatter) {
  const Matrix x = noise(12, 30), y = noise(12, 1, 1);
  const LinearModel model = fit_least_squares(x, y);
  CHECK(model.design.inverse_root.cols() == 11);
  Archive archive;
  put(archive, model);
  const LinearModel loaded = get_linear_model(archive);
  CHECK(loaded.design.inverse_root.size() == 0 && loaded.coefficients == model.coefficients);
}

TEST(saved_models_load_with_the_same_bits) {
  const Folder folder;
  const fs::path file = folder.path / "model";
  const Matrix x = factors(50, 3), y = noise(50, 2, 1);
  save(fit_pca(x), file, {"a", "", "größe"});
  CHECK(bits(load_pca(file)) == bits(fit_pca(x)));
  CHECK(get_columns(read_archive(file)) == Texts{"a", "", "größe"});
  save(fit_least_squares(x, y), file);
  CHECK(bits(load_linear_model(file)) == bits(fit_least_squares(x, y)));
  save(Moments(x), file);
  CHECK(bits(load_moments(file)) == bits(Moments(x)));
  save(Moments(), file);
  CHECK(load_moments(file).count() == 0);
  CHECK(std::distance(fs::directory_iterator(folder.path), {}) == 1);
}

TEST(the_limits_of_nested_control_groups_all_count) {
  const Folder root;
  const auto set = [&](const fs::path& file, const char* content) {
    fs::create_directories((root.path / file).parent_path());
    std::ofstream(root.path / file) << content;
  };
  CHECK(cgroup_limits(root.path).cpus == kInfinity);
  set("proc/self/cgroup", "0::/slurm/job/step\n");
  set("sys/fs/cgroup/slurm/cpu.max", "800000 100000\n");
  set("sys/fs/cgroup/slurm/job/cpu.max", "150000 100000\n");
  set("sys/fs/cgroup/slurm/job/step/cpu.max", "max 100000\n");
  set("sys/fs/cgroup/slurm/job/step/memory.max", "5000\n");
  set("sys/fs/cgroup/memory.max", "4000\n");
  CHECK(cgroup_limits(root.path).cpus == 1.5 && cgroup_limits(root.path).bytes == 4000);

  set("proc/self/cgroup", "5:memory:/a/b\n4:cpu,cpuacct:/unseen\n1:name=systemd:/\n");
  set("sys/fs/cgroup/memory/a/memory.limit_in_bytes", "3000\n");
  set("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  set("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(cgroup_limits(root.path).cpus == 3 && cgroup_limits(root.path).bytes == 3000);
}

TEST(missing_files_and_other_kinds_of_model_are_errors) {
  const Folder folder;
  const Moments moments(factors(50, 3));
  CHECK_THROWS(fs::filesystem_error, load_pca(folder.path / "absent"));
  CHECK_THROWS(fs::filesystem_error, save(moments, folder.path / "absent" / "model"));
  CHECK_THROWS(FormatError, get_pca(archive_of(moments)));
  CHECK_THROWS(FormatError, get_linear_model(archive_of(moments)));
}

TEST(every_truncation_and_every_changed_byte_is_refused) {
  const std::string bytes = encode(archive_of(fit_pca(factors(9, 2))));
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    std::string changed = bytes;
    changed[at] ^= char(1 << at % 8);
    CHECK_THROWS(FormatError, decode(changed));
    CHECK_THROWS(FormatError, decode(bytes.substr(0, at)));
  }
}

TEST(a_missing_or_misshapen_field_is_refused) {
  const Archive whole = archive_of(fit_pca(factors(9, 3), keeping(2)));
  for (const auto& field : whole) {
    set_case(field.first);
    Archive archive = whole;
    archive[field.first] = noise(4, 4);
    CHECK_THROWS(FormatError, get_pca(archive));
    archive.erase(field.first);
    CHECK_THROWS(FormatError, get_pca(archive));
  }
}

}  // namespace
}  // namespace pcakit::tests
