//! Whether two workers see the same folder at one path. Nothing is written there to find that out.
//!
//! A local file system is mounted by one kernel only, so two folders on such systems can be told
//! apart. Any other might be shared.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::ir::{Program, StepKind, Transport};

/// A folder on a local file system.
#[derive(Clone, Serialize, Deserialize)]
pub struct LocalFolder {
    pub host: String,
    /// The same for all containers of one machine, until it restarts.
    boot: String,
    device: u64,
    inode: Option<u64>,
}

/// Whether a step could leave a file for another.
pub fn is_used_by(program: &Program) -> bool {
    let mut servers = program.servers_in_use().into_iter();
    program.steps().any(|(_, step)| matches!(step.kind, StepKind::Script(_)))
        || program.model_steps().any(|(_, model)| !model.provider.name.capabilities().is_api)
        || servers.any(|id| {
            matches!(*program.runtime.servers[id.0 as usize].transport, Transport::Stdio { .. })
        })
}

impl LocalFolder {
    #[cfg(target_os = "linux")]
    pub fn at(path: &Path) -> Option<Self> {
        use std::os::fd::AsRawFd;
        use std::os::unix::fs::MetadataExt;

        const OVERLAY: u32 = 0x794c_7630;
        /// That, ext2 to ext4, XFS, Btrfs, ZFS, F2FS and tmpfs.
        const LOCAL: [u32; 7] =
            [OVERLAY, 0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0xf2f5_2010, 0x0102_1994];

        let folder = std::fs::File::open(path).ok()?;
        // SAFETY: all zeroes is a valid `statfs`, and the descriptor is open.
        let kind = unsafe {
            let mut system: libc::statfs = std::mem::zeroed();
            (libc::fstatfs(folder.as_raw_fd(), &mut system) == 0).then_some(system.f_type as u32)
        };
        let (kind, metadata) = (kind.filter(|it| LOCAL.contains(it))?, folder.metadata().ok()?);
        Some(Self {
            host: gethostname::gethostname().to_string_lossy().into_owned(),
            boot: std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().into(),
            device: metadata.dev(),
            // An overlay may number a folder anew at any time.
            inode: (kind != OVERLAY).then(|| metadata.ino()),
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn at(_: &Path) -> Option<Self> {
        None
    }

    pub fn differs_from(&self, other: &Self) -> bool {
        // A restart numbers the devices anew.
        let is_same_disk = match self.boot == other.boot {
            true => self.device == other.device,
            false => self.host == other.host,
        };
        !is_same_disk || self.inode != other.inode
    }
}
