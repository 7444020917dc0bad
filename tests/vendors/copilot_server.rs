//! A `copilot` that is already running, for `runtime_url`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::processes::Run;
use crate::rig::{Rig, installed};

/// The program and its port.
pub fn listening(rig: &Rig, token: &str) -> (Run, u16) {
    let mut program = Command::new(installed("copilot/node_modules/.bin/copilot"));
    program.args(["--headless", "--no-auto-update", "--no-auto-login"]).env_clear();
    program.envs(rig.start().command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    program.env("COPILOT_CONNECTION_TOKEN", token).current_dir(rig.project.home());
    let mut child = program.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let program = Run::from(child);
    let announced = stdout.find(|line| line.contains("listening on port")).unwrap();
    let port: String = announced.chars().filter(char::is_ascii_digit).collect();
    (program, port.parse().unwrap())
}

/// The port of a relay to `port`, in which later messages overtake each `session.abort`.
/// That is what happens inside a busy program.
pub fn with_slow_abort(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let relay = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let (client, _) = listener.accept().unwrap();
        let program = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from, mut to) = (program.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut from, &mut to));
        let (mut client, program) = (BufReader::new(client), Arc::new(Mutex::new(program)));
        while let Some(frame) = read_frame(&mut client) {
            let (is_abort, program) = (frame.contains("session.abort"), Arc::clone(&program));
            let send = move || drop(program.lock().unwrap().write_all(frame.as_bytes()));
            if is_abort {
                thread::spawn(move || {
                    thread::sleep(Duration::from_millis(500));
                    send();
                });
            } else {
                send();
            }
        }
        program.lock().unwrap().shutdown(Shutdown::Both)
    });
    relay
}

fn read_frame(client: &mut impl BufRead) -> Option<String> {
    let mut frame = String::new();
    client.read_line(&mut frame).ok()?;
    let length: u64 = frame.strip_prefix("Content-Length:")?.trim().parse().unwrap();
    client.read_line(&mut frame).ok()?;
    client.take(length).read_to_string(&mut frame).ok()?;
    Some(frame)
}
