//! A child in a job object of its own.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::ExitStatus;
use std::ptr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use super::ending::Signal;

/// A child and its descendants. Until they are released, they die with this process.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// The child's id, which is also that of its console process group.
    leader: u32,
    /// Absent in a group that was read from the ledger.
    #[serde(skip)]
    job: Option<Arc<OwnedHandle>>,
}

impl Group {
    pub fn spawn(command: &mut Command, _marker: Option<&str>) -> io::Result<(Child, Self)> {
        // SAFETY: both arguments may be null, and the new handle has no other owner.
        let job =
            unsafe { HandleOrNull::from_raw_handle(CreateJobObjectW(ptr::null(), ptr::null())) };
        let job: OwnedHandle = job.try_into().map_err(|_| io::Error::last_os_error())?;
        set_limits(&job, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        if let Some(handle) = child.raw_handle() {
            // SAFETY: both handles are open. It fails only if the child has already exited.
            unsafe { AssignProcessToJobObject(job.as_raw_handle(), handle) };
        }
        let leader = child.id().expect("the child has not been waited for");
        Ok((child, Self { leader, job: Some(Arc::new(job)) }))
    }

    pub async fn wait(&self, child: &mut Child) -> io::Result<ExitStatus> {
        child.wait().await
    }

    pub fn is_alive(&mut self) -> bool {
        self.job.as_deref().is_some_and(has_processes)
    }

    /// Nothing is left of a group that an earlier process started: its job closed with that process.
    pub fn survives(&self) -> bool {
        false
    }

    pub fn watch(&self) -> impl FnMut() -> bool + use<> {
        let mut group = self.clone();
        move || group.is_alive()
    }

    pub fn signal(&self, signal: Signal) {
        let Some(job) = &self.job else { return };
        // SAFETY: the handle is open, and neither call takes a pointer.
        unsafe {
            match signal {
                // Ctrl-Break is the only event that can be sent to one group.
                Signal::Interrupt | Signal::Terminate => {
                    GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, self.leader)
                }
                Signal::Kill => TerminateJobObject(job.as_raw_handle(), 1),
            };
        }
    }

    /// The job has them all already.
    pub fn adopt_descendants(&mut self) {}

    pub fn release(&self) {
        if let Some(job) = &self.job {
            set_limits(job, 0);
        }
    }
}

fn has_processes(job: &OwnedHandle) -> bool {
    let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
    // SAFETY: the handle is open, and the structure and its size are those of this class.
    unsafe {
        QueryInformationJobObject(
            job.as_raw_handle(),
            JobObjectBasicAccountingInformation,
            (&raw mut counts).cast(),
            size_of_val(&counts) as u32,
            ptr::null_mut(),
        );
    }
    counts.ActiveProcesses > 0
}

fn set_limits(job: &OwnedHandle, flags: u32) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = flags;
    // SAFETY: the handle is open, and the structure and its size are those of this class.
    unsafe {
        SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
    }
}

/// Windows allows a process 2^24 handles.
pub fn raise_descriptor_limit() -> usize {
    1 << 24
}

pub fn is_out_of_descriptors(_error: &io::Error) -> bool {
    false
}

/// A program that copies its input to its output, out of reach of the console's events.
pub fn discard_command() -> Command {
    let mut command = Command::new("findstr");
    command.arg("^").creation_flags(CREATE_NO_WINDOW).current_dir(std::env::temp_dir());
    command
}

/// Tells whether any process, not only a child, still runs. `None` if it does not run now.
pub fn watch_process(id: u32) -> Option<impl Fn() -> bool + Send> {
    use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
    use windows_sys::Win32::System::Threading::{
        OpenProcess, PROCESS_SYNCHRONIZE, WaitForSingleObject,
    };
    // SAFETY: the result is null, or a handle that we own.
    let handle = unsafe { HandleOrNull::from_raw_handle(OpenProcess(PROCESS_SYNCHRONIZE, 0, id)) };
    let handle = OwnedHandle::try_from(handle).ok()?;
    // SAFETY: the closure owns the handle.
    let is_running =
        move || unsafe { WaitForSingleObject(handle.as_raw_handle(), 0) == WAIT_TIMEOUT };
    is_running().then_some(is_running)
}
