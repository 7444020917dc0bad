//! The local engine: what the interpreter asks for, done on this machine.

pub mod answers;
pub mod background;
pub mod checkpoint;
pub mod environment;
mod errors;
mod events;
pub mod instructions;
mod local;
pub mod log;
mod mask;
pub mod preflight;
pub mod record;
pub mod run_folder;
pub mod servers;
mod skills;

pub use events::Broadcast;
pub use local::Local;
pub use mask::Mask;

use sha2::{Digest, Sha256};

/// A digest as text.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// 128 bits of the SHA-256 of `text`, which is never held whole.
pub fn digest_of(text: impl std::fmt::Display) -> String {
    struct Hasher(Sha256);
    impl std::fmt::Write for Hasher {
        fn write_str(&mut self, piece: &str) -> std::fmt::Result {
            self.0.update(piece);
            Ok(())
        }
    }
    let mut hasher = Hasher(Sha256::new());
    let _ = std::fmt::write(&mut hasher, format_args!("{text}"));
    hex(&hasher.0.finalize()[..16])
}
