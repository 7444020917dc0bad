//! The process table, from `/proc`.

use std::fs;

use libc::pid_t;

use super::Entry;

pub fn ids() -> Vec<pid_t> {
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
}

pub fn entry(id: pid_t) -> Option<Entry> {
    let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
    // The second field is the program's name in parentheses, which may hold any bytes.
    let rest = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3).copied();
    Some(Entry {
        id,
        is_zombie: matches!(field(3)?, "Z" | "X") && field(20)? == "1",
        parent: field(4)?.parse().ok()?,
        group: field(5)?.parse().ok()?,
        started: field(22)?.parse().ok()?,
        ignores_interrupt: field(33)?.parse::<u64>().ok()? & 1 << (libc::SIGINT - 1) != 0,
    })
}

pub fn has_variable(id: pid_t, assignment: &str) -> bool {
    let environment = fs::read(format!("/proc/{id}/environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|variable| variable == assignment.as_bytes())
}

/// Containers share the kernel's boot id and have process ids of their own,
/// so the start of the first process is part of it.
pub fn boot_id() -> String {
    let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{}/{}", kernel.trim(), entry(1).map_or(0, |init| init.started))
}
