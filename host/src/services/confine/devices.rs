//! Gives a command shared memory and pseudo-terminals of its own. The machine's are never opened:
//! they hold other programs' memory, and the operator's terminal.

use std::fs;
use std::io;

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::process::{getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

const PRIVATE_DEVICES: [&str; 3] = ["/dev/shm", "/dev/pts", "/dev/ptmx"];

/// The paths that are now this process's own. None where the system allows no mount namespace.
pub(super) fn make_private() -> io::Result<&'static [&'static str]> {
    if !enter_mount_namespace()? || mount_devices().is_err() {
        return Ok(&[]);
    }
    Ok(&PRIVATE_DEVICES)
}

/// False if it is refused. Anyone but root needs a user namespace for it, with the same ids.
fn enter_mount_namespace() -> io::Result<bool> {
    if unshare(UnshareFlags::NEWNS) {
        return Ok(true);
    }
    let user = geteuid().as_raw();
    let group = getegid().as_raw();
    if is_user_namespace_restricted() || !unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) {
        return Ok(false);
    }
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
    fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    Ok(true)
}

/// Ubuntu lets a process enter a user namespace, and then refuses to map its ids there.
fn is_user_namespace_restricted() -> bool {
    let setting = fs::read_to_string("/proc/sys/kernel/apparmor_restrict_unprivileged_userns");
    setting.is_ok_and(|value| value.trim() == "1")
}

#[expect(unsafe_code, reason = "rustix has no safe `unshare`")]
fn unshare(namespaces: UnshareFlags) -> bool {
    // SAFETY: only `UnshareFlags::FILES` is unsound, and no caller passes it.
    unsafe { unshare_unsafe(namespaces) }.is_ok()
}

fn mount_devices() -> io::Result<()> {
    // Mounts from outside still arrive, and none of these leaves.
    mount_change(
        "/",
        MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC,
    )?;
    mount(
        "tmpfs",
        "/dev/shm",
        "tmpfs",
        MountFlags::NOSUID | MountFlags::NODEV,
        c"mode=1777",
    )?;
    mount(
        "devpts",
        "/dev/pts",
        "devpts",
        MountFlags::NOSUID | MountFlags::NOEXEC,
        c"newinstance,ptmxmode=0666",
    )?;
    Ok(mount_bind("/dev/pts/ptmx", "/dev/ptmx")?)
}
