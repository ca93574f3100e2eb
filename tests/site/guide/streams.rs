//! A turn's stream: across nodes, resumed, stopped, and when its worker dies.

use futures_util::StreamExt;
use nix::sys::signal::Signal;
use plaza::settings::Role;
use serde_json::json;
use tokio::sync::watch;

use crate::process::{Running, SERVE, plaza};
use crate::support::guide::{calls, hesitates, model_flags, says};
use crate::support::{Endpoint, TestApp, each, eventually};

#[tokio::test]
async fn a_slow_turn_is_heard_on_any_node_from_its_start_or_an_id_and_holds_up_no_other_chat() {
    let (app, model) = TestApp::with_model(&[]).await;
    let gate = watch::Sender::new(false);
    let own = gate.clone();
    model.script(
        move |question, _| {
            if question == "Slow" { hesitates("Try the quetzal noodles.", &own) } else { says("Quick.") }
        },
    );
    let user = app.user().await;
    let node = app.another_node(&[Role::Queries]).await;
    let chat = user.chat().await;
    let elsewhere = user.via(&node.public_url);
    let mut overheard = app.jetstream().await.client().subscribe("plaza.turns.*").await.unwrap();
    let stream = format!("{chat}/stream");
    let mut early = user.listen(&stream).await;

    user.tell(&chat, "Slow").await;

    assert_eq!(early.next().await, Some(("status".into(), json!({"state": "thinking"}))));
    early.hears("Try the ").await;
    let mut late = elsewhere.listen(&stream).await;
    late.hears("Try the ").await;
    let mut resumed = elsewhere.with("last-event-id", &early.last_id).listen(&stream).await;
    let sealed: serde_json::Value = serde_json::from_slice(&overheard.next().await.unwrap().payload).unwrap();
    assert_eq!(sealed["key_id"], user.id);
    assert_eq!(user.ask("Another").await["text"], "Quick.");
    gate.send_replace(true);
    let mut after_its_end = user.with("last-event-id", &early.last_id);
    for live in [&mut early, &mut late, &mut resumed] {
        assert_eq!(live.answer("Try the ").await["text"], "Try the quetzal noodles.");
    }
    after_its_end.listen(&stream).await.answer("Try the ").await;
    after_its_end = user.with("last-event-id", &early.last_id);
    assert_eq!(
        [after_its_end.get(&stream).await.status, user.with("last-event-id", "7").get(&stream).await.status],
        [204, 400]
    );
    assert_eq!(user.get(&stream).await.header("x-accel-buffering"), "no");
}

#[tokio::test]
async fn a_turn_ends_when_it_is_stopped_or_its_chat_is_deleted_and_is_paid_for() {
    let (app, model) = TestApp::with_model(&[]).await;
    let gate = watch::Sender::new(false);
    let own = gate.clone();
    model.script(move |question, _| if question == "Slow" { hesitates("One two three", &own) } else { says("Quick.") });
    let user = app.user().await;
    let chat = user.chat().await;
    let begin = async || {
        user.tell(&chat, "Slow").await;
        let mut live = user.listen(&format!("{chat}/stream")).await;
        live.hears("One two ").await;
        live
    };

    let mut live = begin().await;
    user.post(&format!("{chat}/stop"), json!({})).await.expect(200);

    assert_eq!(live.answer("").await["ending"], "stopped");
    assert_eq!(user.ask_in(&chat, "Next").await["text"], "Quick.");
    let messages = user.list(&format!("{chat}/messages"), 20).await;
    assert_eq!(each(&messages, "text"), json!(["Slow", "", "Next", "Quick."]));
    assert!(messages[1]["input_tokens"].as_u64().unwrap() > 100);
    let mut live = begin().await;
    user.delete(&chat).await.expect(204);
    assert_eq!(live.next_of("error").await["code"], "not_found");
    eventually("the model is hung up on", async || gate.receiver_count() == 0).await;
}

#[tokio::test]
async fn another_worker_finishes_a_turn_from_its_last_step_and_it_is_answered_once() {
    let app = TestApp::with(&[Role::Commands, Role::Queries], &[]).await;
    let model = Endpoint::start().await;
    let worker = async || {
        Running::start(plaza(app.dir.path()).args(SERVE).arg("--role=workers").args(model_flags(&model))).await
    };
    let first = worker().await;
    let user = app.user().await;
    let place = app.place().await;
    let gate = watch::Sender::new(false);
    app.node.caught_up().await.unwrap();
    model.script(move |_, results| match results {
        [] => calls(&[("search_places", r#"{"query": "面馆"}"#)]),
        _ => hesitates("Never to be finished", &gate),
    });
    let chat = user.chat().await;
    user.tell(&chat, "Noodles?").await;
    let mut live = user.listen(&format!("{chat}/stream")).await;
    let _second = worker().await;
    live.hears("Never to ").await;

    model.script(|_, results| says(&format!("Go to {} [1].", results[0]["results"][0]["title"].as_str().unwrap())));
    first.end(Signal::SIGKILL);

    let answer = live.answer("Never to ").await;
    assert_eq!(json!([answer["text"], answer["sources"][0]["id"]]), json!(["Go to 老街面馆 [1].", place]));
    assert_eq!((app.count("ChatToolCalled").await, app.count("ChatAnswered").await, model.calls().len()), (1, 1, 3));
}

#[tokio::test]
async fn without_nats_and_redis_the_answer_comes_whole() {
    let (app, model) = TestApp::with_model(&[]).await;
    let user = app.user().await;
    model.script(|_, results| if results.is_empty() { calls(&[("my_orders", "")]) } else { says("Still here.") });

    app.stack.nats.set_running(false);
    app.stack.redis.set_running(false);

    assert_eq!(user.ask("Hello?").await["text"], "Still here.");
}
