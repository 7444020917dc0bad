//! The processes that a running `conductor` has started.

use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::support::{Call, Outcome};

pub struct Run(Option<Child>);

pub struct Process {
    pub id: u32,
    pub args: Vec<String>,
}

impl Run {
    pub fn start(mut call: Call) -> Self {
        call.command.spawn().unwrap().into()
    }

    /// The process and all that descends from it.
    pub fn processes(&self) -> Vec<Process> {
        let names = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().file_name());
        let ids = names.filter_map(|name| name.to_str()?.parse().ok());
        let parents: Vec<(u32, u32)> = ids.filter_map(|id| Some((id, parent(id)?))).collect();
        let mut family = vec![self.0.as_ref().unwrap().id()];
        let mut next = 0;
        while let Some(&member) = family.get(next) {
            family.extend(parents.iter().filter(|(_, of)| *of == member).map(|(id, _)| id));
            next += 1;
        }
        let with_args = |id| {
            let line = fs::read_to_string(format!("/proc/{id}/cmdline")).ok()?;
            Some(Process { id, args: line.split_terminator('\0').map(str::to_owned).collect() })
        };
        family.into_iter().filter_map(with_args).collect()
    }

    pub fn interrupt(self) -> Outcome {
        signal("INT", self.0.as_ref().unwrap().id());
        self.finish()
    }

    pub fn finish(mut self) -> Outcome {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl From<Child> for Run {
    fn from(child: Child) -> Self {
        Self(Some(child))
    }
}

/// Leaves nothing running.
impl Drop for Run {
    fn drop(&mut self) {
        if self.0.is_some() {
            self.processes().iter().for_each(|process| signal("KILL", process.id));
            let _ = self.0.take().map(|mut child| child.wait());
        }
    }
}

impl Process {
    pub fn has(&self, arg: &str) -> bool {
        self.args.iter().any(|given| given == arg)
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        wait_until(&format!("the end of {:?}", self.args), || parent(self.id).is_none());
    }
}

pub fn signal(name: &str, id: u32) {
    Command::new("sh").args(["-c", &format!("kill -{name} {id}")]).output().unwrap();
}

#[track_caller]
pub fn wait_until(what: &str, done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A zombie counts as gone.
fn parent(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    fields.next().filter(|&state| state != "Z")?;
    fields.next()?.parse().ok()
}
