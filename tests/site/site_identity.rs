//! The site's terms and privacy policy, its footer and its logo.

use image::ImageFormat;
use serde_json::{Value, json};

use crate::roles::put;
use crate::support::{Client, TestApp, eventually, photo};

async fn page(client: &Client, path: &str) -> String {
    let response = client.with("accept", "text/html").request("GET", path, Vec::new()).await.unwrap();
    assert_eq!(response.status(), 200, "{path}");
    response.text().await.unwrap()
}

fn versions(of: &Value) -> Value {
    json!([of["terms_version"], of["privacy_version"]])
}

#[tokio::test]
async fn every_version_of_the_terms_stays_readable_and_each_account_has_the_one_that_it_accepted() {
    let app = TestApp::start().await;
    let [ann, bob] = app.people(["Ann", "Bob"]).await;
    let publish =
        async |name: &str, body: Value| put(&app.admin, &format!("/v1/admin/site/policies/{name}"), body).await;
    let accept = async |user: &Client, terms: u32| {
        put(user, "/v1/me/consent", json!({"terms_version": terms, "privacy_version": 1})).await.outcome()
    };
    let is_asked = async |user: &Client| page(user, "/me").await.contains(r#"id="consent""#);
    assert_eq!(app.anyone.get("/v1/site/policies/terms").await.status, 404);
    assert!(!is_asked(&ann).await);

    for (name, body) in [("terms", "Be kind."), ("terms", "Be kind."), ("privacy", "We keep little.")] {
        assert_eq!(publish(name, json!({ "body": body })).await.expect(200)["version"], 1);
    }
    assert_eq!(accept(&ann, 1).await, "200");
    let second = json!({"body": "Be **very** kind. <script>alert(1)</script>", "replaces": 1});
    assert_eq!(publish("terms", second).await.expect(200)["version"], 2);
    assert_eq!(publish("terms", json!({"body": "Be late.", "replaces": 1})).await.outcome(), "409 policy_changed");
    assert_eq!(publish("terms", json!({"body": " "})).await.outcome(), "422 invalid");
    assert_eq!(publish("cookies", json!({"body": "None."})).await.outcome(), "404 not_found");

    assert_eq!(versions(&app.anyone.read("/v1/site").await), json!([2, 1]));
    assert_eq!(app.anyone.read("/v1/site/policies/terms?version=1").await["body"], "Be kind.");
    assert_eq!(app.anyone.get("/v1/site/policies/terms?version=3").await.status, 404);
    let terms = page(&app.anyone, "/terms").await;
    assert!(terms.contains("<strong>very</strong>") && !terms.contains("<script>alert"), "{terms}");
    assert!(page(&app.anyone, "/privacy").await.contains("We keep little."));

    assert_eq!([accept(&bob, 1).await, accept(&bob, 2).await], ["409 policy_changed", "200"]);
    assert_eq!(
        [versions(&ann.read("/v1/me").await), versions(&bob.read("/v1/me").await)],
        [json!([1, 1]), json!([2, 1])]
    );
    eventually("only Ann is asked again", async || is_asked(&ann).await && !is_asked(&bob).await).await;
}

#[tokio::test]
async fn every_page_has_the_operators_details_as_plain_text_and_the_sites_own_logo() {
    let app = TestApp::start().await;
    let details = json!({"operator": "青溪<b>科技</b>", "icp_number": "京ICP备12345678号<script>alert(1)</script>"});
    assert_eq!(app.anyone.get("/v1/site/logo").await.status, 404);

    put(&app.admin, "/v1/admin/site", details.clone()).await.expect(204);
    assert_eq!(app.admin.send("PUT", "/v1/admin/site/logo", "<svg></svg>").await.outcome(), "422 invalid");
    app.admin.send("PUT", "/v1/admin/site/logo", photo(ImageFormat::Png, 400, 400)).await.expect(204);

    let site = app.anyone.read("/v1/site").await;
    assert_eq!(site["icp_number"], details["icp_number"]);
    let logo_url = site["logo_url"].as_str().unwrap();
    let file = app.anyone.download(logo_url).await;
    assert_eq!(image::load_from_memory(&file).unwrap().width(), 192);
    assert!(!String::from_utf8_lossy(&file).contains("LATITUDE"));
    eventually("the pages have the logo", async || page(&app.anyone, "/").await.contains(logo_url)).await;
    for path in ["/", "/vouchers"] {
        let html = page(&app.anyone, path).await;
        let footer = html.split_once(r#"<footer class="colophon">"#).unwrap().1;
        assert!(
            ["青溪", "京ICP备12345678号", "https://beian.miit.gov.cn/"].iter().all(|it| footer.contains(it)),
            "{footer}"
        );
        assert!(!footer.contains("<b>") && !footer.contains("<script>alert"), "{footer}");
    }

    put(&app.admin, "/v1/admin/site", json!({"operator": "青溪"})).await.expect(204);
    app.admin.delete("/v1/admin/site/logo").await.expect(204);
    let site = app.anyone.read("/v1/site").await;
    assert_eq!(json!([site["operator"], site["icp_number"], site["logo_url"]]), json!(["青溪", null, null]));
    assert_eq!(app.anyone.get("/v1/site/logo").await.status, 404);
}
