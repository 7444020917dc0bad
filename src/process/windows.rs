//! A child in a job object of its own.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::ExitStatus;
use std::ptr;

use tokio::process::{Child, Command};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};

/// A child and all that it starts. They are killed when this is dropped, or when this process dies.
pub struct Process {
    pub child: Child,
    job: OwnedHandle,
}

impl Process {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        // SAFETY: both arguments may be null, and the new handle has no other owner.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job = job.try_into().map_err(|_| io::Error::last_os_error())?;
        let process = Self { child: command.kill_on_drop(true).spawn()?, job };
        process.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        if let Some(child) = process.child.raw_handle() {
            // SAFETY: both handles are open. It fails if the child has ended already, which is no fault.
            unsafe { AssignProcessToJobObject(process.job.as_raw_handle(), child) };
        }
        Ok(process)
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    pub fn is_alive(&self) -> bool {
        self.child.id().is_some()
    }

    /// Lets what the child left in the background run on.
    pub fn release(self) {
        self.set_limits(0);
    }

    fn set_limits(&self, flags: u32) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        // SAFETY: the handle is open, and the structure and its size are those of this class.
        unsafe {
            SetInformationJobObject(
                self.job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size_of_val(&limits) as u32,
            );
        }
    }
}
