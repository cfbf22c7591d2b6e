//! A name for `--write` that no earlier run has taken.

use std::path::{Path, PathBuf};

/// `path`, or if that is a file already, the first of `site_2.pcapng`, `site_3.pcapng` and so on that is not.
pub fn free_name(path: &Path) -> PathBuf {
    let mut name = path.to_owned();
    let mut number = 1_u64;
    // Anything but a file, such as `/dev/stdout`, is left for the recorder to refuse.
    while name.symlink_metadata().is_ok_and(|it| it.is_file()) {
        number += 1;
        let mut numbered = path.file_stem().unwrap_or_default().to_owned();
        numbered.push(format!("_{number}"));
        name = path
            .with_file_name(numbered)
            .with_added_extension(path.extension().unwrap_or_default());
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_gets_the_next_number() {
        let folder = tempfile::tempdir().unwrap();
        let take = |name| {
            let free = free_name(&folder.path().join(name));
            std::fs::File::create_new(&free).unwrap();
            free.file_name().unwrap().display().to_string()
        };
        assert_eq!(["a.b.pcapng"; 3].map(take), ["a.b.pcapng", "a.b_2.pcapng", "a.b_3.pcapng"]);
        assert_eq!(["site"; 2].map(take), ["site", "site_2"]);
        assert_eq!(free_name(folder.path()), folder.path());
    }
}
