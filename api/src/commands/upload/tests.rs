use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::Bytes;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use hyper::body::{Frame, SizeHint};
use tokio::time::Instant;
use uuid::Uuid;

use super::*;

/// A body that announces this `Content-Length` and never sends any data.
struct Announced(u64);

impl HttpBody for Announced {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Pending
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0)
    }
}

/// Returns the status with which the body is refused, and after how many seconds.
async fn refusal(allowed: &Allowance, body: Body) -> (u16, u64) {
    let dir = tempfile::tempdir().unwrap();
    let started = Instant::now();
    let problem = receive(dir.path(), allowed, body, &mut blake3::Hasher::new()).await.unwrap_err();
    (problem.into_response().status().as_u16(), started.elapsed().as_secs())
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_file_has_its_size_and_its_time() {
    let Uploads { imports, pictures, links } = Uploads::default();

    for (allowed, bytes, minutes) in [(imports, 512 << 20, 30), (pictures, 25 << 20, 5), (links, 64 << 20, 5)] {
        let trickle = stream::repeat(()).then(|()| async {
            tokio::time::sleep(Duration::from_secs(29)).await;
            Ok::<_, Infallible>("a")
        });

        assert_eq!(refusal(&allowed, Body::new(Announced(bytes))).await, (408, 30), "it is waited for");
        assert_eq!(refusal(&allowed, Body::new(Announced(bytes + 1))).await.0, 413);
        assert_eq!(refusal(&allowed, Body::from_stream(trickle)).await, (408, minutes * 60));
    }
}

#[test]
fn each_kind_of_file_has_its_turns_on_a_node_and_for_one_user() {
    let Uploads { imports, pictures, links } = Uploads::default();
    let turns = |allowed: &Allowance, senders: u128| {
        let turn = |number: u128| allowed.turn(Some(Uuid::from_u128(number % senders).into())).ok();
        Vec::from_iter((0..200).map_while(turn)).len()
    };

    let taken = [imports, pictures, links].map(|allowed| [turns(&allowed, 200), turns(&allowed, 1)]);

    assert_eq!(taken, [[2, 2], [128, 21], [4, 1]]);
}
