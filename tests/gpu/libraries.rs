//! Finds the simulator's libraries, and builds the mocks that stand in for them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub fn loader_path() -> String {
    std::env::var("LD_LIBRARY_PATH").unwrap_or_default()
}

/// The simulator's folder that holds a library.
pub fn folder_with(library: &str) -> String {
    loader_path().split(':').find(|folder| Path::new(folder).join(library).exists()).unwrap().into()
}

pub fn new_folder(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn build_mock(name: &str, library: &Path, options: &[String]) {
    let source = format!("{}/tests/gpu/mock/{name}.rs", env!("CARGO_MANIFEST_DIR"));
    let mut build = Command::new("rustc");
    build.args(["--edition=2024", "--crate-type=cdylib", "-Cstrip=symbols", &source, "-o"]).arg(library).args(options);
    assert!(build.status().unwrap().success());
}

/// A loader's path that puts `mock/variant.rs` before the simulator.
pub static VARIANT: LazyLock<String> = LazyLock::new(|| {
    // Under its own name, the simulator would be taken for the mock that depends on it.
    let (own, other) = ("libcuda.so.1", "libsimu.so.1");
    let (folder, mut simulator) = (new_folder("variant"), std::fs::read(folder_with(own) + "/" + own).unwrap());
    let name = simulator.windows(own.len()).position(|text| text == own.as_bytes()).unwrap();
    simulator[name..][..own.len()].copy_from_slice(other.as_bytes());
    std::fs::write(folder.join(other), simulator).unwrap();
    let link = format!("-Clink-arg=-Wl,--no-as-needed,{}", folder.join(other).display());
    build_mock("variant", &folder.join(own), &[link]);
    format!("{}:{}", folder.display(), loader_path())
});
