//! Gives up what it took to open a live source, so that a flaw in a parser costs no more than the user's own rights.

use std::fs::File;
use std::io;

#[cfg(unix)]
use nix::unistd::{Uid, User};

/// Whether the process may write anywhere until it [gives that up](give_up).
pub fn is_root() -> bool {
    #[cfg(unix)]
    return Uid::effective().is_root();
    #[cfg(not(unix))]
    false
}

/// The user and the group of whoever ran `sudo`.
#[cfg(unix)]
fn caller() -> Option<(u32, u32)> {
    let id = |name| std::env::var(name).ok()?.parse().ok();
    id("SUDO_UID").zip(id("SUDO_GID")).filter(|&(user, _)| user != 0 && is_root())
}

/// Makes a new file the property of whoever ran `sudo`.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn hand_over(file: &File) {
    #[cfg(unix)]
    if let Some((user, group)) = caller() {
        // Some file systems have no owners, and the file is of use all the same.
        _ = std::os::unix::fs::fchown(file, Some(user), Some(group));
    }
}

/// Returns to whoever ran `sudo`, and gives up every capability for good.
///
/// Capabilities belong to each thread, so this must come before the process starts a second one.
pub fn give_up() -> io::Result<()> {
    #[cfg(unix)]
    if let Some((user, group)) = caller() {
        // The name gives the user's further groups.
        let name = User::from_uid(user.into())?.map_or_else(|| user.to_string(), |it| it.name);
        privdrop::PrivDrop::default()
            .user(name)
            .group(group.to_string())
            .fallback_to_ids_if_names_are_numeric()
            .include_default_supplementary_groups()
            .apply()
            .map_err(io::Error::other)?;
    }
    #[cfg(target_os = "linux")]
    {
        // The effective and the ambient set go with these.
        for set in [caps::CapSet::Inheritable, caps::CapSet::Permitted] {
            caps::clear(None, set).map_err(io::Error::other)?;
        }
        nix::sys::prctl::set_no_new_privs()?;
    }
    Ok(())
}
