//! An access token and its lifetime. Times are in seconds since 1970.

use std::time::SystemTime;

/// Seconds before its expiry at which a token is renewed, unless that is over half of its life.
const MARGIN: u64 = 300;

pub struct Token {
    pub value: String,
    renew_at: Option<u64>,
    expires_at: Option<u64>,
}

pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Token {
    pub fn new(value: String, issued: u64, lifetime: Option<u64>) -> Self {
        let after = |seconds| issued.saturating_add(seconds);
        let renew_at = lifetime.map(|lifetime| after(lifetime - MARGIN.min(lifetime / 2)));
        Self { value, renew_at, expires_at: lifetime.map(after) }
    }

    pub fn fresh(value: String, lifetime: Option<u64>) -> Self {
        Self::new(value, now(), lifetime)
    }

    pub fn is_due(&self) -> bool {
        self.renew_at.is_some_and(|time| now() >= time)
    }

    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|time| now() >= time)
    }
}
