//! Landlock for files and signals, and seccomp for sockets and what else Landlock does not see.
//! A process that cannot be restricted gets an error, and must not run the command.

use std::collections::BTreeMap;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::devices;
use super::policy::Rules;
use crate::base::failure::{Doing, Result};

/// The first that also stops truncating a file. It came with Linux 6.2.
const LANDLOCK_ABI: ABI = ABI::V3;

/// On x86-64 the same calls exist again with this bit set.
const X32_SYSCALL_BIT: i64 = 0x4000_0000;

const DENIED_SYSCALLS: [i64; 9] = [
    // It opens sockets without the socket call.
    libc::SYS_io_uring_setup,
    // An abort ends the process group, so nothing may leave it.
    libc::SYS_setsid,
    libc::SYS_setpgid,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_open_by_handle_at,
];

/// Restricts this process and all that it starts, for good.
pub(super) fn restrict(rules: &Rules, network: bool) -> Result<()> {
    let devices = devices::make_private().doing("set up private devices")?;
    landlock(rules, devices)
        .doing("apply Landlock, which needs Linux 6.2 or later with Landlock enabled")?;
    drop_capabilities().doing("drop root's capabilities")?;
    seccomp(network).doing("apply seccomp")
}

fn landlock(rules: &Rules, devices: &[&str]) -> Result<(), landlock::RulesetError> {
    let all = AccessFs::from_all(LANDLOCK_ABI);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all)?
        // Linux 6.12 and later also keep its signals from processes outside.
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(
            &rules.read,
            AccessFs::from_read(LANDLOCK_ABI),
        ))?
        .add_rules(path_beneath_rules(
            &rules.write,
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .add_rules(path_beneath_rules(
            devices,
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ))?
        .restrict_self()
        .map(drop)
}

/// With them, root could load a kernel module or read other processes. Landlock has set
/// `no_new_privs`, so they do not come back when the shell starts.
fn drop_capabilities() -> rustix::io::Result<()> {
    use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
    let none = CapabilitySet::empty();
    set_capabilities(
        None,
        CapabilitySets {
            effective: none,
            permitted: none,
            inheritable: none,
        },
    )
}

/// A test of one argument of a system call.
fn argument_condition(
    index: u8,
    comparison: SeccompCmpOp,
    value: i32,
) -> Result<SeccompCondition, seccompiler::Error> {
    let condition =
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)?;
    Ok(condition)
}

fn seccomp(network: bool) -> Result<(), seccompiler::Error> {
    // A call is denied if any of its rules matches, and always if it has none.
    let mut denied: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for call in DENIED_SYSCALLS {
        denied.insert(call, Vec::new());
    }

    // Unix sockets stay closed even with the network open: they lead to Docker, D-Bus and
    // ssh-agent.
    let mut socket_rules = Vec::new();
    if network {
        let mut is_other_family = Vec::new();
        for family in [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK] {
            is_other_family.push(argument_condition(0, SeccompCmpOp::Ne, family)?);
        }
        socket_rules.push(SeccompRule::new(is_other_family)?);
    }
    denied.insert(libc::SYS_socket, socket_rules);

    // A pair of datagram sockets can send to any named one. A raw Unix socket is a datagram one
    // too.
    let mut pair_rules = Vec::new();
    for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
        let is_kind = argument_condition(1, SeccompCmpOp::MaskedEq(0xf), kind)?;
        pair_rules.push(SeccompRule::new(vec![is_kind])?);
    }
    denied.insert(libc::SYS_socketpair, pair_rules);

    if cfg!(target_arch = "x86_64") {
        for (call, rules) in denied.clone() {
            denied.insert(call | X32_SYSCALL_BIT, rules);
        }
    }
    let filter = SeccompFilter::new(
        denied,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
