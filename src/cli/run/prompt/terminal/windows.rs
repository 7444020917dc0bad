//! The console's input queue, through which a read is cancelled.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::windows::io::AsRawHandle;
use std::thread::JoinHandle;

use rustyline::config::Behavior;
use windows_sys::Win32::System::Console::{
    CTRL_C_EVENT, FlushConsoleInputBuffer, GenerateConsoleCtrlEvent, INPUT_RECORD, INPUT_RECORD_0,
    KEY_EVENT, KEY_EVENT_RECORD, KEY_EVENT_RECORD_0, WriteConsoleInputW,
};

/// The editor opens the console itself, and leaves standard output alone.
pub const BEHAVIOR: Behavior = Behavior::PreferTerm;

pub struct Console {
    /// The console, if standard error goes elsewhere.
    pub separate_screen: Option<File>,
    input: File,
}

impl Console {
    pub fn open() -> io::Result<Self> {
        let open = |name| File::options().read(true).write(true).open(name);
        let input = open("CONIN$")?;
        // SAFETY: the handle is open.
        if unsafe { FlushConsoleInputBuffer(input.as_raw_handle()) } == 0 {
            return Err(io::Error::last_os_error());
        }
        let separate_screen = (!io::stderr().is_terminal()).then(|| open("CONOUT$")).transpose()?;
        Ok(Self { separate_screen, input })
    }

    /// Presses Enter, so that the editor returns a line that nobody takes.
    pub fn cancel_read(&mut self, _editor: &JoinHandle<()>) {
        let key = KEY_EVENT_RECORD {
            bKeyDown: 1,
            wRepeatCount: 1,
            wVirtualKeyCode: b'\r'.into(),
            wVirtualScanCode: 0,
            uChar: KEY_EVENT_RECORD_0 { UnicodeChar: b'\r'.into() },
            dwControlKeyState: 0,
        };
        let record =
            INPUT_RECORD { EventType: KEY_EVENT as u16, Event: INPUT_RECORD_0 { KeyEvent: key } };
        // SAFETY: the handle is open, and the pointers are to one record and one count.
        unsafe { WriteConsoleInputW(self.input.as_raw_handle(), &record, 1, &mut 0) };
    }
}

/// Does what Ctrl-C does outside the editor.
pub fn interrupt() {
    // SAFETY: it takes no pointers.
    unsafe { GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0) };
}
