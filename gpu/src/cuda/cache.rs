//! Keeps compiled kernels on disk. An entry that is missing, stale or damaged is just compiled again.
//!
//! A file is named by its key. It holds a digest of the key and of what follows, the cubin's length as eight
//! little-endian bytes, the cubin and the PTX.

use super::compiler::{Binary, OPTIONS};
use sha2::{Digest, Sha256};
use std::io::Write;
use std::path::PathBuf;
use std::{env, fs};

pub(crate) type Key = [u8; 32];

/// NVRTC's version is left out, so that a hit need not load it: any version's code computes the same.
pub(crate) fn key(source: &str, architecture: u32) -> Key {
    Sha256::new().chain_update(format!("{OPTIONS:?} {architecture}\n")).chain_update(source).finalize().into()
}

pub(crate) struct Cache(PathBuf);

impl Cache {
    /// `None` if there is no folder to use.
    pub fn open() -> Option<Self> {
        let usual = || {
            let home = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
            Some(home.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("opsmith"))
        };
        let folder = env::var_os("OPSMITH_CACHE_DIR").map(PathBuf::from).or_else(usual)?;
        (!folder.as_os_str().is_empty()).then(|| Self::in_folder(folder.join("kernels")))?
    }

    fn in_folder(folder: PathBuf) -> Option<Self> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder).ok()?;
        // An entry is code that we run, so nobody else may be able to write one.
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            let (theirs, ours) = (folder.metadata().ok()?, tempfile::tempfile_in(&folder).ok()?.metadata().ok()?);
            (theirs.mode() & 0o022 == 0 && theirs.uid() == ours.uid()).then_some(())?;
        }
        Some(Self(folder))
    }

    fn path(&self, key: &Key) -> PathBuf {
        self.0.join(String::from_iter(key.iter().map(|byte| format!("{byte:02x}"))))
    }

    pub fn read(&self, key: &Key) -> Option<Binary> {
        let bytes = fs::read(self.path(key)).ok()?;
        let (_, contents) = bytes.split_first_chunk().filter(|(digest, contents)| **digest == seal(key, contents))?;
        let (length, images) = contents.split_first_chunk()?;
        let (cubin, ptx) = images.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        Some(Binary { cubin: cubin.to_vec(), ptx: ptx.to_vec() })
    }

    /// The file appears whole or not at all, so processes can share the folder.
    pub fn write(&self, key: &Key, binary: &Binary) -> std::io::Result<()> {
        let contents = [&(binary.cubin.len() as u64).to_le_bytes()[..], &binary.cubin, &binary.ptx].concat();
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&[&seal(key, &contents)[..], &contents].concat())?;
        Ok(file.persist(self.path(key)).map(drop)?)
    }
}

fn seal(key: &Key, contents: &[u8]) -> Key {
    Sha256::new().chain_update(key).chain_update(contents).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_entry_under_its_own_key_is_read() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_folder(folder.path().join("kernels")).unwrap();
        let (own, other) = (key("kernel", 90), key("kernel", 80));
        cache.write(&own, &Binary { cubin: vec![1, 2, 3], ptx: vec![4, 0] }).unwrap();
        assert_eq!(cache.read(&own).map(|binary| (binary.cubin, binary.ptx)), Some((vec![1, 2, 3], vec![4, 0])));

        let whole = fs::read(cache.path(&own)).unwrap();
        fs::write(cache.path(&other), &whole).unwrap();
        assert!(cache.read(&other).is_none());
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped[..], &whole[..at]] {
                fs::write(cache.path(&own), damaged).unwrap();
                assert!(cache.read(&own).is_none());
            }
        }
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(folder.path(), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
        assert!(Cache::in_folder(folder.path().into()).is_none());
    }
}
