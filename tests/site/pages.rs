//! What pages need of the server. `tests/browser` walks through them.

use serde_json::json;

use crate::support::{Client, TestApp};

pub async fn page(client: &Client, path: &str) -> (u16, reqwest::header::HeaderMap, String) {
    let response = client.with("accept", "text/html").request("GET", path, Vec::new()).await.unwrap();
    (response.status().as_u16(), response.headers().clone(), response.text().await.unwrap())
}

#[tokio::test]
async fn a_page_gets_its_session_as_a_cookie_which_no_other_site_can_use() {
    let app = TestApp::start().await;
    let login = json!({"username": "someone", "password": "long enough"});
    let for_a_program = app.anyone.post("/v1/users", login.clone()).await;
    assert!(!for_a_program.headers.contains_key("set-cookie"));

    let signed_in = app.anyone.with("plaza-page", 1).post("/v1/auth/sessions", login).await;

    let (cookie, attributes) = signed_in.header("set-cookie").split_once("; ").unwrap();
    assert_eq!(
        (attributes, &signed_in.body["token"]),
        ("HttpOnly; SameSite=Lax; Path=/; Max-Age=34560000", &json!(""))
    );
    let browser = app.anyone.with("cookie", format!("other=1; 城市=上海; {cookie}"));
    let own = browser.with("plaza-page", 1);
    for forged in [browser.clone(), own.with("sec-fetch-site", "cross-site"), own.with("sec-fetch-site", "same-site")] {
        assert_eq!(forged.delete("/v1/me").await.outcome(), "403 cross_site");
    }
    let preflight = browser.with("origin", "https://other.example").send("OPTIONS", "/v1/me", "").await;
    assert!(!preflight.headers.contains_key("access-control-allow-origin"));
    assert_eq!(browser.read("/v1/me").await["username"], "someone");
    let signed_out = own.with("sec-fetch-site", "same-origin").delete("/v1/auth/sessions/current").await;
    assert_eq!(signed_out.header("set-cookie"), "plaza_session=; HttpOnly; SameSite=Lax; Path=/; Max-Age=0");
    assert_eq!(browser.get("/v1/me").await.status, 401);
}

#[tokio::test]
async fn on_https_the_cookie_is_secure_and_bound_to_the_host() {
    let app = TestApp::with(&plaza::settings::Role::ALL, &["--public-url=https://city.example"]).await;
    let client = app.anyone.via(&format!("http://{}", app.node.address));

    let answer =
        client.with("plaza-page", 1).post("/v1/users", json!({"username": "someone", "password": "long enough"})).await;

    let cookie = answer.header("set-cookie");
    assert!(cookie.starts_with("__Host-plaza_session=") && cookie.contains("; Secure;"), "{cookie}");
    assert_eq!(client.with("cookie", cookie).get("/v1/me").await.status, 200);
    assert_eq!(client.with("cookie", &cookie["__Host-".len()..]).get("/v1/me").await.status, 401);
}

#[tokio::test]
async fn every_page_admits_only_those_whom_it_is_for_and_no_parameter_causes_a_500() {
    let app =
        TestApp::with(&plaza::settings::Role::ALL, &["--rate-limit-scale=1000", "--webhook-networks=127.0.0.1"]).await;
    let place = app.place().await;
    let users = app.users(3).await;
    let [stranger, staff, owner] = &users[..] else { panic!() };
    for (user, role) in [(staff, "staff"), (owner, "owner")] {
        let path = format!("/v1/places/{place}/staff/{}", user.id);
        let body = json!({ "role": role }).to_string();
        app.admin.send("PUT", &path, body).await.expect(200);
    }
    let at_place = json!({ "place_id": place });
    let sale = app.voucher(at_place.clone()).await;
    let closes_at = "2100-01-01T00:00:00Z";
    let draw = app.voucher(json!({"place_id": place, "stock": 1, "draw": {"closes_at": closes_at}})).await;
    let chain = owner.post("/v1/chains", json!({"name": "Teas", "place_ids": [place]})).await.id();
    let challenge = app.challenge(at_place).await;
    let order = owner.buy(&sale).await;
    let post = owner.post("/v1/posts", json!({"body": "Hello"})).await.id();
    let link = owner.post("/v1/links", json!({"url": "https://example.com"})).await.id();
    let chat = owner.post("/v1/chats", json!({})).await.id();
    let webhook = json!({"url": crate::support::Endpoint::start().await.url, "event_types": ["ApiKeyRevoked"]});
    let webhook = app.admin.post("/v1/admin/webhooks", webhook).await.id();
    let document = app.teach("Dogs", "They are welcome.").await;
    let invitation = owner.post(&format!("/v1/places/{place}/invitations"), json!({})).await.expect(201)["url"].take();
    for policy in ["terms", "privacy"] {
        let text = "# Rules\n\n3. Read [the help](/help), not [this](javascript:alert(1)) or <xss>.";
        app.admin
            .send("PUT", &format!("/v1/admin/site/policies/{policy}"), json!({ "body": text }).to_string())
            .await
            .expect(200);
    }
    let open = [200; 5];
    let user = [303, 200, 200, 200, 200];
    let admin = [303, 403, 403, 403, 200];
    let for_staff = [303, 403, 200, 200, 200];
    let for_owner = [303, 403, 403, 200, 200];
    let desk = format!("/manage/places/{place}");
    let person = format!("/people/{}", owner.id);
    let pages = [
        (open, format!("/ /search /places/{place} /vouchers /vouchers/{sale} /checkout/{order} /challenges")),
        (open, format!("/challenges/{challenge} /leaderboards /feed /posts/{post} /guide /help /help/{document}")),
        ([200, 303, 303, 303, 303], "/sign-in".into()),
        ([303; 5], "/language".into()),
        (open, "/reset /terms /privacy".into()),
        ([404; 5], "/sign-in/wechat".into()),
        (open, "/sign-in/wechat/back".into()),
        (user, format!("/me/security {}", invitation.as_str().unwrap())),
        (admin, format!("/admin/people /admin{person} /admin/orders /admin/data-views /admin/books")),
        (admin, format!("/admin/statements /admin/statements/{place} /admin/bills")),
        (admin, "/admin/holds /admin/words /admin/site".into()),
        (user, format!("/orders {person} {person}/report /links /me /notifications /manage")),
        (open, format!("/chains/{chain} /vouchers/{sale}/branches /vouchers/{draw}/draw")),
        (user, format!("/places/new /places/{place}/correct /places/{place}/claim /manage/apply")),
        (user, "/me/entries /me/proposals".into()),
        (admin, "/admin/proposals /admin/duplicates /admin/duplicates/merge".into()),
        ([303, 404, 200, 200, 200], format!("/orders/{order} /orders/{order}/branches")),
        ([200, 200, 303, 303, 303], format!("/paid/{order}")),
        ([303, 404, 404, 200, 200], format!("/links/{link}")),
        ([303, 404, 404, 200, 404], format!("/guide/{chat}")),
        (for_staff, format!("{desk} {desk}/vouchers {desk}/challenges {desk}/staff {desk}/redeem")),
        (for_staff, format!("/manage/vouchers/{sale} /manage/challenges/{challenge}")),
        (for_staff, format!("{desk}/find {desk}/unused {desk}/owed")),
        (for_owner, format!("{desk}/books {desk}/statement {desk}/chain")),
        (admin, format!("/admin /admin/streams/order/{order} /admin/projections /admin/dead-letters /admin/import")),
        (
            admin,
            format!(
                "/admin/owed /admin/reports /admin/search /admin/knowledge /admin/webhooks /admin/webhooks/{webhook}"
            ),
        ),
        (admin, "/admin/events /admin/hidden-posts /admin/closed-places".into()),
        ([303, 403, 403, 403, 404], "/admin/streams".into()),
    ];
    let pages =
        Vec::from_iter(pages.iter().flat_map(|(expected, paths)| paths.split(' ').map(move |path| (path, expected))));
    assert_eq!(pages.len(), include_str!("../../web/src/pages/mod.rs").matches(".route(").count());

    let (_, _, terms) = page(&app.admin, "/terms").await;
    assert!(terms.contains("<h2>Rules</h2>") && terms.contains(r#"<ol start="3">"#), "{terms}");
    assert!(terms.contains(r#"<a href="/help">the help</a>"#) && !terms.contains("javascript:"), "{terms}");

    let mut wrong = Vec::new();
    for (path, expected) in pages {
        let mut statuses = Vec::new();
        for caller in [&app.anyone, stranger, staff, owner, &app.admin] {
            let (status, headers, _) = page(caller, path).await;
            assert!(
                headers["content-security-policy"]
                    .to_str()
                    .unwrap()
                    .starts_with("default-src 'none'; script-src 'self';")
            );
            statuses.push(status);
        }
        wrong.extend((statuses != expected).then(|| format!("{path}: {statuses:?}")));
        for value in ["%00%ff%22%3E%3Cxss%3E", "0", "9223372036854775807"] {
            for names in [
                "cursor",
                "q&type&status&tab&lat&sort&actor&id",
                "days&at&next&order&by&board&to&month&bills&splits",
                "min&max&category&radius&from&into&after&comment&verified",
            ] {
                let query = names.split('&').map(|name| format!("{name}={value}&")).collect::<String>();
                let (status, _, html) = page(&app.admin, &format!("{path}?{query}")).await;
                assert!(status < 500 && !html.contains("<xss"), "{path}?{query}: {status}");
            }
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}

#[tokio::test]
async fn a_page_speaks_the_visitors_language_and_leads_only_to_this_site() {
    let app = TestApp::start().await;
    let language = async |client: Client| page(&client, "/").await.2.split('"').nth(1).unwrap().to_owned();
    let english = app.anyone.with("accept-language", "fr, en-GB;q=0.8, zh;q=0.5");

    assert_eq!(language(app.anyone.clone()).await, "zh-Hans");
    assert_eq!(language(english.clone()).await, "en");
    assert_eq!(language(english.with("cookie", "plaza_language=zh")).await, "zh-Hans");
    assert_eq!(page(&app.anyone, "/language?to=en&next=%2Fsearch%3Fq%3Da.b").await.1["location"], "/search?q=a.b");
    for next in [
        "https://other.example",
        "//other.example",
        "/%5Cother.example",
        "/%09/other.example",
        "/.//other.example",
        "/%252e//x",
    ] {
        assert_eq!(page(&app.admin, &format!("/sign-in?next={next}")).await.1["location"], "/", "{next}");
    }
    assert_eq!(page(&app.anyone, "/no/page").await.1["content-type"], "text/html; charset=utf-8");
    let link = app.admin.post("/v1/links", json!({"url": "https://example.com", "alias": "gone"})).await.id();
    app.admin.delete(&format!("/v1/links/{link}")).await.expect(204);
    let gone = page(&english, "/s/gone").await;
    let unknown = page(&english, "/s/never").await;
    assert!(gone.0 == 410 && gone.2.contains("This link no longer works") && unknown.0 == 404, "{gone:?}");
    assert_eq!(unknown.1["content-type"], "text/html; charset=utf-8");
    assert_eq!(page(&app.anyone, "/v1/nothing").await.1["content-type"], "application/problem+json");
}

#[tokio::test]
async fn a_page_waits_for_its_visitors_last_action_and_says_so_if_that_takes_too_long() {
    use plaza::settings::Role::{Commands, Queries, Workers};
    let app = TestApp::with(&[Commands, Queries], &[]).await;
    let worker = app.another_node(&[Workers]).await;
    let user = app.user().await;
    let sale = app.flash_sale(1).await;
    app.settle().await;
    worker.stop().await;
    let position = user.try_buy(&sale).await.position();
    let cookie = format!("plaza_session={}; plaza_position={position}", user.token.as_ref().unwrap());
    let request = || {
        reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap().get(format!("{}/orders", user.url))
    };
    let orders = async || request().header("cookie", &cookie).header("accept-language", "en").send().await.unwrap();

    let late = orders().await;
    assert_eq!(late.status(), 503);
    assert!(late.text().await.unwrap().contains("Try again in a moment"));
    let _worker = app.another_node(&[Workers]).await;
    app.settle().await;

    assert!(orders().await.text().await.unwrap().contains("Two teas"));
}

/// The text of a page in English, with all that has happened so far.
pub async fn settled_page(app: &TestApp, client: &Client, path: &str) -> String {
    app.settle().await;
    let (status, _, html) =
        page(&client.with("accept-language", "en").with("plaza-position", app.head().await), path).await;
    assert_eq!(status, 200, "{path}");
    html
}

#[tokio::test]
async fn a_merged_place_leads_to_the_one_that_stays_and_its_staff_keep_their_pages() {
    let app = TestApp::start().await;
    let (old, kept) = (app.place().await, app.place().await);
    let owner = app.user().await;
    let role = json!({"role": "owner"}).to_string();
    app.admin.send("PUT", &format!("/v1/places/{old}/staff/{}", owner.id), role).await.expect(200);

    app.admin.post(&format!("/v1/admin/places/{old}/merge"), json!({ "into_id": kept })).await.expect(200);

    assert!(settled_page(&app, &owner, "/manage").await.contains(&old.to_string()));
    settled_page(&app, &owner, &format!("/manage/places/{old}/books")).await;
    let (status, headers, _) = page(&app.anyone, &format!("/places/{old}")).await;
    assert_eq!((status, headers["location"].to_str().unwrap()), (301, &*format!("/places/{kept}")));
}

#[tokio::test]
async fn a_test_order_is_shown_as_a_test_without_a_code_or_a_way_to_move_money() {
    let app = TestApp::start().await;
    let sale = app.voucher(json!({"refundable": true})).await;
    let buyer = app.user().await;
    let (order, code) = buyer.buy_and_pay(&sale).await;
    let path = format!("/orders/{order}");
    let only_if_real = [code.as_str(), "/qr", "/refunds", "/void\"", "Ready to use</span>"];
    let real = settled_page(&app, &app.admin, &path).await;
    assert!(only_if_real.iter().all(|part| real.contains(part)));
    let gateway = crate::support::Endpoint::start().await;
    let url = format!("--gateway-url={}", gateway.url);
    let secrets = "--gateway-secrets=whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDE=";

    let app = app.restart_with(&["--payments=gateway", &url, secrets]).await;

    let buyer = buyer.via(&app.node.public_url);
    for (client, path) in [(&buyer, path.as_str()), (&app.admin, path.as_str()), (&buyer, "/orders")] {
        let html = settled_page(&app, client, path).await;
        assert!(html.contains("Test order") && !only_if_real.iter().any(|part| html.contains(part)), "{html}");
    }
}
