//! Landlock for files and signals, and seccomp for sockets and what else Landlock does not see.

use std::collections::BTreeMap;

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::policy::Rules;
use crate::failure::{Doing, Result};

/// The first that also stops truncating a file. It came with Linux 6.2.
const LANDLOCK: ABI = ABI::V3;

/// On x86-64 the same calls exist again with this bit set.
const X32: i64 = 0x4000_0000;

const REFUSED: [i64; 9] = [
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
    landlock(rules)
        .doing("apply Landlock, which needs Linux 6.2 or later with Landlock enabled")?;
    drop_capabilities().doing("drop root's capabilities")?;
    seccomp(network).doing("apply seccomp")
}

fn landlock(rules: &Rules) -> Result<(), landlock::RulesetError> {
    let all = AccessFs::from_all(LANDLOCK);
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(all)?
        // Linux 6.12 and later also keep its signals from processes outside.
        .set_compatibility(CompatLevel::BestEffort)
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()?
        .add_rules(path_beneath_rules(
            &rules.read,
            AccessFs::from_read(LANDLOCK),
        ))?
        .add_rules(path_beneath_rules(
            &rules.write,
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

fn seccomp(network: bool) -> Result<(), seccompiler::Error> {
    let argument = |index, comparison, value: i32| {
        SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)
    };
    let mut refused: BTreeMap<i64, Vec<SeccompRule>> =
        REFUSED.into_iter().map(|call| (call, Vec::new())).collect();
    // Unix sockets stay closed even with the network open: they lead to Docker, D-Bus and ssh-agent.
    let other_families = [libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK]
        .map(|family| argument(0, SeccompCmpOp::Ne, family));
    let sockets = if network {
        vec![SeccompRule::new(
            other_families.into_iter().collect::<Result<_, _>>()?,
        )?]
    } else {
        Vec::new()
    };
    refused.insert(libc::SYS_socket, sockets);
    // A pair of datagram sockets can send to any named one. A raw Unix socket is a datagram one too.
    let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW]
        .map(|kind| SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?]));
    refused.insert(
        libc::SYS_socketpair,
        datagrams.into_iter().collect::<Result<_, _>>()?,
    );
    if cfg!(target_arch = "x86_64") {
        refused.extend(
            refused
                .clone()
                .into_iter()
                .map(|(call, rules)| (call | X32, rules)),
        );
    }
    let filter = SeccompFilter::new(
        refused,
        SeccompAction::Allow,
        SeccompAction::Errno(libc::EPERM as u32),
        std::env::consts::ARCH.try_into()?,
    )?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
