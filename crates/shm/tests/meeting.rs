//! Ports and signs, as two jobs use them.
#![cfg(not(loom))]

use std::io::ErrorKind;

use weft_shm::{Address, Line, Port, Sign};

#[test]
fn a_port_answers_only_those_that_have_its_token() {
    let port = Port::open().unwrap();
    let [a, b, c, d] = port.address().words();
    let _wrong = Line::call(Address::from_words([a, b, c, !d])).unwrap();
    assert!(port.answer().unwrap().is_none());
    let caller = Line::call(port.address()).unwrap();
    assert!(!caller.is_ready());
    port.answer().unwrap().unwrap().send(b"hello").unwrap();
    assert_eq!(caller.receive().unwrap(), b"hello");
    assert!(caller.receive().is_err());
}

#[test]
fn closing_a_port_turns_its_callers_away() {
    let port = Port::open().unwrap();
    let (address, caller) = (port.address(), Line::call(port.address()).unwrap());
    drop(port);
    assert!(caller.is_ready() && caller.receive().is_err());
    assert!(Line::call(address).is_err());
}

#[test]
fn a_name_is_taken_until_its_sign_is_dropped() {
    let name = Port::open().unwrap().address().to_string();
    for text in ["first", "second"] {
        assert_eq!(Sign::read(&name), None);
        let _sign = Sign::put_up(&name, text.into()).unwrap();
        assert_eq!(Sign::read(&name).as_deref(), Some(text));
        assert_eq!(Sign::put_up(&name, "other".into()).err().unwrap().kind(), ErrorKind::AddrInUse);
    }
}
