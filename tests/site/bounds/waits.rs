//! How long Plaza waits for others, and how many may wait for it.

use std::time::Duration;

use futures_util::FutureExt;
use plaza_clock::Clock;
use plaza_domain::order::Payment;
use plaza_eventsourcing::Error;
use plaza_messaging::sms::{Message, Purpose, Sms, Twilio};
use plaza_payments::{Gateway, Pacing, PaymentProvider, Stripe, StripeSettings, Urgency};
use plaza_search::Request;
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio::time::{self, Instant};
use uuid::Uuid;

use crate::support::TestApp;

/// The clock skips all but the last second.
async fn hangs_up_after<T>(secs: u64, call: impl AsyncFnOnce(String) -> T) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let started = Instant::now();
    let silence = async {
        let mut stream = listener.accept().await.unwrap().0;
        stream.read_u8().await.unwrap();
        time::pause();
        time::advance(Duration::from_secs(secs - 1)).await;
        time::resume();
        let _ = time::timeout(Duration::from_secs(20), stream.read_to_end(&mut Vec::new())).await.expect("it waits on");
        started.elapsed().as_secs()
    };
    let waited = tokio::select! {
        waited = silence => waited,
        never = call(url).then(|_| std::future::pending()) => never,
    };
    assert!(waited >= secs, "it gave up after {waited} s");
}

const PACING: Pacing = Pacing { calls_per_sec: 200, redis: None };
const MESSAGE: Message<'_> = Message {
    phone: "+8613800138000",
    national: "13800138000",
    calling_code: 86,
    code: "1",
    text: "1",
    purpose: Purpose::Code,
};

#[tokio::test]
async fn a_gateway_has_15_seconds_to_answer_and_stripe_and_a_sender_have_10() {
    plaza::tls::choose_provider();
    let clock = Clock::default();
    let payment = Payment::new(Uuid::nil().into(), "gateway".into(), clock.now(), clock.now());

    hangs_up_after(15, async |url| {
        let gateway = Gateway::new(
            url,
            plaza_secrets::signature::new_secret().parse().unwrap(),
            String::new(),
            clock.utc(),
            &PACING,
        );
        gateway.unwrap().inquire(&payment, false, Urgency::Routine).await
    })
    .await;
    hangs_up_after(10, async |url| {
        let key = "sk_test_0".to_owned();
        let return_url = String::new();
        let stripe = Stripe::new(StripeSettings {
            url,
            key,
            webhook_secrets: Vec::new(),
            return_url,
            site: Uuid::nil(),
            pacing: PACING,
        });
        stripe.unwrap().news(clock.now(), None).await
    })
    .await;
    hangs_up_after(10, async |url| Twilio::new(&url, "AC1", "token", "+1").unwrap().send(MESSAGE).await).await;
}

#[tokio::test]
async fn a_gateways_answer_is_read_up_to_256_kib_and_a_senders_to_64() {
    plaza::tls::choose_provider();
    let clock = Clock::default();
    let endpoint = crate::support::Endpoint::start().await;
    let payment = Payment::new(Uuid::nil().into(), "gateway".into(), clock.now(), clock.now());
    let secret = plaza_secrets::signature::new_secret();
    let gateway =
        Gateway::new(endpoint.url.clone(), secret.parse().unwrap(), String::new(), clock.utc(), &PACING).unwrap();
    let url = format!("{}/?to={{phone}}&code={{code}}", endpoint.url);
    let sender = plaza_messaging::sms::TemplateSms::new(url, "", None, "}".into()).unwrap();
    let report = json!({"payment_id": Uuid::nil(), "status": "open"}).to_string();
    let answer_with = |bytes: usize| {
        let padded = " ".repeat(bytes - report.len()) + &report;
        endpoint.answer(move |_| Some(padded.clone()));
    };

    for (more, is_read) in [(0, true), (1, false)] {
        answer_with((256 << 10) + more);
        assert_eq!(gateway.inquire(&payment, false, Urgency::Routine).await.is_ok(), is_read);
        answer_with((64 << 10) + more);
        assert_eq!(sender.send(MESSAGE).await.is_ok(), is_read);
    }
}

#[tokio::test]
async fn a_node_takes_2000_searches_at_once() {
    let app = TestApp::start().await;
    let models = plaza_projections::ReadModels::new(&app.node.stores);
    let search = models.search().unwrap();
    let vocabulary = plaza_search::Vocabulary::new(Vec::new(), Vec::new());
    let find = || Box::pin(search.find(Some(i64::MAX), Request { limit: 1, ..Request::default() }, &vocabulary));

    let mut waiting = Vec::from_iter((0..2000).map(|_| find()));

    assert!(waiting.iter_mut().all(|search| search.now_or_never().is_none()));
    assert!(matches!(find().await, Err(Error::Busy)));
    waiting.clear();
    assert!(find().await.is_ok());
}
