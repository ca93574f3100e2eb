//! MCP both ways, against the official Python SDK.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use plaza::settings::Role;
use serde_json::{Value, json};

use crate::process::{Running, SERVE, plaza};
use crate::support::guide::{calls, model_flags, says};
use crate::support::{Endpoint, TestApp, each, eventually, python};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

#[tokio::test]
async fn the_official_client_lists_and_calls_the_tools_on_a_node_that_only_answers_queries() {
    let app = TestApp::with(&Role::ALL, &["--rate-limits=mcp=30/1h"]).await;
    app.place().await;
    app.settle().await;
    let node = app.another_node(&[Role::Queries]).await;
    let mut client = python("tests/site/guide/mcp_client.py");
    client.arg(format!("{}/mcp", node.public_url)).env("NO_PROXY", "*").env("PYTHONUTF8", "1");

    let output = tokio::task::spawn_blocking(move || client.output().unwrap()).await.unwrap();

    assert_eq!(String::from_utf8_lossy(&output.stdout), "10 True 老街面馆 True\n".repeat(2), "{output:?}");
    let status = async |client: crate::support::Client| {
        client.request("POST", "/mcp", "{".into()).await.unwrap().status().as_u16()
    };
    assert_eq!(
        [
            status(app.anyone.signed_in("", "plz_made-up")).await,
            status(app.anyone.with("origin", "https://other.example")).await
        ],
        [401, 403]
    );
    let flood = futures_util::future::join_all((0..31).map(|_| status(app.anyone.clone()))).await;
    assert!(flood.contains(&429) && flood.iter().all(|status| (400..500).contains(status)), "{flood:?}");
}

#[tokio::test]
async fn the_operators_servers_add_their_tools_over_stdio_and_http_except_those_that_change_things() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let model = Endpoint::start().await;
    let mut command = python("tests/site/guide/mcp_server.py");
    let program = command.get_program().to_owned();
    let script = command.get_args().next().unwrap().to_owned();
    let mut server = Server(command.arg("http").stdout(Stdio::piped()).spawn().unwrap());
    let output = BufReader::new(server.0.stdout.take().unwrap());
    let port = tokio::task::spawn_blocking(move || output.lines().next().unwrap().unwrap()).await.unwrap();
    let env = json!({"CARGO_TARGET_DIR": std::env::var("CARGO_TARGET_DIR").unwrap_or_default()});
    let servers = json!({
        "near": {"command": program.to_str(), "args": [script.to_str()], "env": env},
        "far": {"url": format!("http://127.0.0.1:{port}/mcp")},
        "gone": {"command": app.path("missing")},
    });
    std::fs::write(app.path("mcp.json"), json!({ "mcpServers": servers }).to_string()).unwrap();
    // A busy machine may keep Python waiting.
    let flags = ["--role=workers", "--mcp-servers=mcp.json", "--guide-tool-secs=50"];
    let _worker = Running::start(plaza(app.dir.path()).args(SERVE).args(flags).args(model_flags(&model))).await;
    let user = app.user().await;
    app.node.caught_up().await.unwrap();
    model.script(|_, _| says("Hello."));
    let offered = async || {
        app.user().await.ask("Hi").await;
        let tools = model.calls().pop().map_or(Value::Null, |call| call.json()["tools"].take());
        each(tools.as_array().into_iter().flatten().skip(10).map(|tool| &tool["function"]), "name")
    };
    eventually("both are connected", async || offered().await == json!(["far_directions", "near_directions"])).await;

    let to = r#"{"to": "the lake"}"#;
    let asked = [
        ("near_directions", to),
        ("far_directions", to),
        ("far_directions", r#"{"to": 7}"#),
        ("near_book_taxi", to),
        ("far_directions", r#"{"to": "the sea", "padding": 13000}"#),
    ];
    model.script(move |_, results| if results.is_empty() { calls(&asked) } else { says("Bus 7 [1].") });
    let answer = user.ask("How do I get to the lake?").await;

    let used: &Vec<Value> = answer["tool_calls"].as_array().unwrap();
    assert_eq!(each(used, "failed"), json!([false, false, true, true, false]), "{answer}");
    assert_eq!(used[0]["result"]["results"][0]["text"], "Take bus 7 to the lake. Secrets seen: 0");
    assert_eq!(used[4]["result"]["results"][0]["text"].as_str().unwrap().len(), 12_288);
    assert_eq!(answer["sources"][0]["title"], "near_directions");
    let too_long = [("near_directions", r#"{"to": "the sea", "padding": 4194304}"#)];
    model.script(move |_, results| if results.is_empty() { calls(&too_long) } else { says("No idea.") });
    assert_eq!(user.ask("And to the sea?").await["tool_calls"][0]["failed"], true);
    let said = async || app.cli_json(&["status"]).await["job_errors"]["mcp gone"].to_string();
    eventually("the missing one is reported", async || said().await.contains("cannot run")).await;
}
