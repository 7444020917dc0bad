use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use super::*;

#[test]
fn a_kept_connection_that_was_closed_costs_no_attempt() {
    let ask = Ask::new("openai", [Reply::text("one"), Reply::disconnect(), Reply::text("two")]);
    let ask = ask.twice();
    assert_eq!(ask.answer()["result"], "two");
    let connections = ask.model.requests().into_iter().map(|request| request.connection);
    assert_eq!(Vec::from_iter(connections), [0, 0, 1]);
}

#[test]
fn a_new_connection_that_fails_costs_one() {
    let ask = Ask::new("openai", [Reply::disconnect(), Reply::text("late")]);
    ask.fails("cannot reach");
}

#[test]
fn requests_go_through_a_socks_proxy() {
    let ask = Ask::new("openai", [Reply::text("hi")]);
    let model = ask.model.url().replace("http://", "");
    // A loopback address skips the proxy, so the model is given by another.
    let ask = ask
        .provider("base_url", json!(format!("http://{}", model.replace("127.0.0.1", "0.0.0.0"))));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("socks5://{}", listener.local_addr().unwrap());
    let (connected, was_connected) = std::sync::mpsc::channel();
    thread::spawn(move || {
        let (mut client, _) = listener.accept()?;
        // The greeting, and then the request to connect to an IPv4 address.
        for (length, answer) in [(3, &[5, 0][..]), (10, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])] {
            client.read_exact(&mut vec![0; length])?;
            client.write_all(answer)?;
        }
        _ = connected.send(());
        let mut server = TcpStream::connect(model)?;
        let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
        thread::spawn(move || io::copy(&mut from, &mut to));
        io::copy(&mut client, &mut server)
    });
    ask.call().env("ALL_PROXY", address).run().exits(0);
    assert!(was_connected.try_recv().is_ok());
}
