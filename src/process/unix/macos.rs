//! The process table, from libproc.

use std::ptr;

use libc::{c_int, pid_t};

use super::Entry;

pub fn ids() -> Vec<pid_t> {
    // SAFETY: a null buffer asks for the count, and the second call is given the buffer's size.
    unsafe {
        // Processes may start between the two calls.
        let mut ids: Vec<pid_t> =
            vec![0; libc::proc_listallpids(ptr::null_mut(), 0).max(0) as usize * 2];
        let count = libc::proc_listallpids(ids.as_mut_ptr().cast(), size_of_val(&*ids) as c_int);
        ids.truncate(count.max(0) as usize);
        ids
    }
}

pub fn entry(id: pid_t) -> Option<Entry> {
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: all zeroes is a valid `proc_bsdinfo`, and the call is given its size.
    let info = unsafe {
        let mut info: libc::proc_bsdinfo = std::mem::zeroed();
        let written =
            libc::proc_pidinfo(id, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (written == size).then_some(info)?
    };
    Some(Entry {
        id,
        parent: info.pbi_ppid as pid_t,
        group: info.pbi_pgid as pid_t,
        started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        is_zombie: info.pbi_status == libc::SZOMB,
        // libproc does not say. Such a process gets SIGTERM after the grace period.
        ignores_interrupt: false,
    })
}

/// libproc does not give a process's environment.
pub fn has_variable(_id: pid_t, _assignment: &str) -> bool {
    false
}

pub fn boot_id() -> String {
    let mut id = [0u8; 64];
    let mut length = id.len();
    // SAFETY: the name ends with a zero byte, and the call is given the buffer's size.
    unsafe {
        let name = c"kern.bootsessionuuid".as_ptr();
        libc::sysctlbyname(name, id.as_mut_ptr().cast(), &mut length, ptr::null_mut(), 0);
    }
    String::from_utf8_lossy(&id).trim_end_matches('\0').to_owned()
}
