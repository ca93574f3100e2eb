//! The rules without a server, and the whole program on a database of its own.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use bank::account::{Account, Event, Refusal, transfer};
use plaza_eventsourcing::Uuid;
use plaza_eventsourcing::testing::{Scenario, TestDatabase};
use serde_json::{Value, json};

const ALICE: Uuid = Uuid::from_u128(1);
const BOB: Uuid = Uuid::from_u128(2);

#[test]
fn a_transfer_changes_both_accounts_or_neither() {
    let rich = || Scenario::new().given::<Account>(ALICE, [Event::Opened, Event::Deposited(100)]);
    let both = || rich().given::<Account>(BOB, [Event::Opened]);

    both()
        .when(|work| transfer(work, ALICE, BOB, 100))
        .then::<Account>(ALICE, [Event::Withdrawn(100)])
        .then::<Account>(BOB, [Event::Deposited(100)])
        .and_nothing_else();
    both().when(|work| transfer(work, ALICE, BOB, 101)).then_refused(Refusal::Overdrawn);
    rich().when(|work| transfer(work, ALICE, BOB, 1)).then_refused(Refusal::NotOpen);
    rich().when(|work| transfer(work, ALICE, ALICE, 1)).then_refused(Refusal::SameAccount);
}

struct Server {
    process: Child,
    address: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and(self.process.wait()).unwrap();
    }
}

impl Server {
    fn start(database: &TestDatabase) -> Self {
        let mut process = program(database).args(["serve", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { process, address: url.replace("http://", "") }
    }

    /// Returns the status and the body.
    fn send(&self, request: &str, body: Value) -> (u16, Value) {
        let mut connection = TcpStream::connect(&self.address).unwrap();
        let body = body.to_string();
        let length = body.len();
        let request =
            format!("{request} HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}");
        connection.write_all(request.as_bytes()).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head[9..12].parse().unwrap(), serde_json::from_str(body).unwrap_or(body.into()))
    }
}

/// `cargo test` builds the examples too, beside the folder of the tests.
fn program(database: &TestDatabase) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap().parent().unwrap().join("../examples/bank"));
    command.env("DATABASE_URL", database.url());
    command
}

#[test]
fn money_moves_once_and_the_balances_can_be_replayed_and_verified() {
    let database = TestDatabase::start().unwrap();
    let server = Server::start(&database);
    let run = |arguments: &[&str]| {
        let output = program(&database).args(arguments).arg("--json").output().unwrap();
        assert!(output.status.success(), "{arguments:?}: {output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    let rent = |amount| json!({"key": "rent", "from": ALICE, "to": BOB, "amount": amount});

    for account in [ALICE, BOB] {
        assert_eq!(server.send(&format!("PUT /accounts/{account}"), Value::Null).0, 200);
    }
    assert_eq!(server.send("POST /transfers", rent(30)), (409, json!("the balance is too low")));
    server.send(&format!("POST /accounts/{ALICE}/deposits"), json!(100));
    let first = server.send("POST /transfers", rent(30));
    assert_eq!(server.send("POST /transfers", rent(30)), first);
    assert_eq!(server.send("POST /transfers", rent(31)).0, 409);

    // The log has seven events once the reactor has granted both bonuses.
    assert!((0..300).any(|_| run(&["status"])["head"] == 7), "the bonuses were not granted");
    let balance =
        |account| server.send(&format!("GET /accounts/{account}?position=7"), Value::Null).1["balance"].take();
    assert_eq!([balance(ALICE), balance(BOB)], [80, 40]);
    assert_eq!(run(&["replay", "balances"])["rebuilt"][0]["position"], 7);
    assert_eq!([balance(ALICE), balance(BOB)], [80, 40]);
    assert_eq!(run(&["verify"])["ok"], true);
}
