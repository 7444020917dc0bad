use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;

use ring::rand::SystemRandom;
use ring::signature::Ed25519KeyPair;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ServerConfig, ServerConnection};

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
    let (connected, was_connected) = mpsc::channel();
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

#[test]
fn a_certificate_that_is_not_trusted_is_final_and_names_the_variable() {
    #[expect(deprecated, reason = "the product uses ring too")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let key = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new()).unwrap();
    let key = PrivateKeyDer::Pkcs8(key.as_ref().to_vec().into());
    let key = provider.key_provider.load_private_key(key).unwrap();
    let identity = CertifiedKey::new(vec![b"no certificate".to_vec().into()], key);
    let config =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = config.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        let mut connection = ServerConnection::new(Arc::new(config)).unwrap();
        connection.complete_io(&mut listener.accept()?.0)
    });
    Ask::new("openai", []).provider("base_url", json!(url)).attempts(3).fails("`SSL_CERT_FILE`");
}
