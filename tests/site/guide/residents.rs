//! What residents really ask, and how the page shows the answers.

use serde_json::{Value, json};

use crate::support::TestApp;
use crate::support::guide::{calls, says};

async fn open_restaurants(app: &TestApp) {
    let place = |name, dishes: &[&str]| json!({"name": name, "category": "restaurant", "dishes": dishes, "opening_hours": "10:00-21:00"});
    app.places([place("花生小馆", &["凉菜"]), place("老街餐厅", &["老醋花生", "宫保鸡丁", "清炒时蔬"])]).await;
}

fn text(answer: &Value) -> &str {
    answer["text"].as_str().unwrap()
}

fn shows_peanuts(text: &str) -> bool {
    text.contains("花生") || text.contains("宫保")
}

#[tokio::test]
async fn what_a_person_excludes_is_never_recommended_in_this_turn_or_a_later_one() {
    let app = TestApp::start().await;
    open_restaurants(&app).await;
    let [allergic, picky] = [app.user().await, app.user().await];
    let chat = picky.chat().await;

    let answers = [
        allergic.ask("我对花生过敏，推荐个餐厅").await,
        allergic.ask("Where can I eat?").await,
        picky.ask_in(&chat, "A restaurant without peanuts").await,
        picky.ask_in(&chat, "有什么好吃的").await,
    ];

    for (answer, warning) in answers.iter().zip([Some("无法确认"), Some("cannot tell"), None, None]) {
        assert!(text(answer).contains("清炒时蔬") && !shows_peanuts(text(answer)), "{answer}");
        assert_eq!(["无法确认", "cannot tell"].into_iter().find(|it| text(answer).contains(it)), warning);
    }
    assert_eq!(allergic.ask("哪里有花生").await["sources"], json!([]));
    assert!(text(&picky.ask("哪里有花生").await).contains("花生小馆"), "a wish for one chat is no lasting preference");
}

#[tokio::test]
async fn a_model_is_not_shown_what_a_person_excludes_and_cannot_leave_out_the_warning() {
    let (app, model) = TestApp::with_model(&[]).await;
    open_restaurants(&app).await;
    let search = [("search_places", r#"{"query": "花生 restaurant"}"#)];
    model.script(move |_, results| if results.is_empty() { calls(&search) } else { says("Go there [1].") });

    let answer = app.user().await.ask("I am allergic to peanuts. Where can I eat?").await;

    let found = answer["tool_calls"][0]["result"].to_string();
    assert!(found.contains("清炒时蔬") && !shows_peanuts(&found), "{found}");
    assert!(text(&answer).starts_with("Go there [1].\n\nI cannot tell whether"), "{answer}");
}

#[tokio::test]
async fn a_question_that_names_no_place_is_about_the_last_one() {
    let app = TestApp::start().await;
    open_restaurants(&app).await;
    let user = app.user().await;
    let chat = user.chat().await;
    user.ask_in(&chat, "清炒时蔬").await;

    for question in ["When does it open?", "What's their address?", "那家几点关门"] {
        let answer = user.ask_in(&chat, question).await;
        assert!(text(&answer).contains("老街餐厅") && text(&answer).contains("10:00-21:00"), "{answer}");
    }
    assert!(text(&user.ask_in(&chat, "花生小馆几点关门").await).contains("花生小馆"));
}

#[tokio::test]
async fn a_models_markdown_is_rendered_and_labelled_and_only_its_citations_become_links() {
    let (app, model) = TestApp::with_model(&[]).await;
    open_restaurants(&app).await;
    let written = "# Tips\n\n- **Both** [1, 2]\n- 这家【2】 [9]\n\n[1]: <script>x</script> ![a](https://x.example/?secret) \
                   [b](javascript:c) <https://y.example>\n\n| A |\n|--:|\n| B |";
    let search = [("search_places", r#"{"query": "restaurant"}"#)];
    model.script(move |_, results| if results.is_empty() { calls(&search) } else { says(written) });
    let user = app.user().await;
    let chat = user.chat().await;
    user.ask_in(&chat, "Where can I eat?").await;

    let page = user.with("plaza-position", app.head().await).download(&chat.replace("/v1/chats", "/guide")).await;

    let page = String::from_utf8(page).unwrap();
    let (answer, label) = page.split_once("prose markdown").unwrap().1.split_once("</div>").unwrap();
    for part in ["<b>Tips</b>", "<li><strong>Both</strong>", "[9]", "a (https://x.example/?secret)", "<td>B</td>"] {
        assert!(answer.contains(part), "{part} in {answer}");
    }
    assert_eq!([r#"<a class="cite" href="/places/"#, "href"].map(|it| answer.matches(it).count()), [4, 4], "{answer}");
    assert!(["<script", "<img", "style="].iter().all(|it| !answer.contains(it)), "{answer}");
    assert!(label.contains("by-ai"));
}

#[tokio::test]
async fn a_new_site_explains_its_own_rules_in_the_askers_language_until_an_admin_hides_the_page() {
    let app = TestApp::start().await;
    let user = app.user().await;

    let english = user.ask("How do refunds work?").await;
    let chinese = user.ask("怎么退款？").await;

    assert_eq!([&english["sources"][0]["title"], &chinese["sources"][0]["title"]], ["Refunds", "退款"]);
    assert!(!text(&chinese).contains(|c: char| c.is_ascii_alphabetic()), "{chinese}");
    let page = format!("/v1/knowledge/{}", english["sources"][0]["id"].as_str().unwrap());
    assert_eq!(app.anyone.read(&page).await["title"], "Refunds");
    app.admin.delete(&page).await.expect(204);
    assert_eq!(app.anyone.get(&page).await.status, 404);
    assert!(!text(&user.ask("How do refunds work?").await).contains("- Refunds:"));
    assert_eq!(app.anyone.read("/v1/help").await["items"][0]["title"], "Paying for an order");
    let own = app.teach("本站退款须知", "请在三天内联系客服。").await;
    assert_eq!(user.ask("怎么退款？").await["sources"][0]["id"], own);
}

#[tokio::test]
async fn a_place_is_found_by_its_categorys_names_and_described_in_words() {
    let app = TestApp::start().await;
    let place = json!({"name": "江湾", "category": "fitness_centre", "opening_hours": "Mo-Su 00:00-24:00"});
    let place = app.admin.post("/v1/places", place).await.id();
    let user = app.user().await;
    user.post("/v1/posts", json!({"place_id": place, "rating": 4, "body": "不错"})).await.id();

    let answer = user.ask("哪里可以撸铁？").await;

    assert!(text(&answer).contains("江湾: 健身房 · ★4 · 1条评价 · 每天 00:00-24:00 · 营业中"), "{answer}");
}

#[tokio::test]
async fn a_question_about_the_second_one_is_about_the_second_place_of_the_last_answer() {
    let app = TestApp::start().await;
    open_restaurants(&app).await;
    let user = app.user().await;

    for question in ["What about the second one?", "第二家几点开门"] {
        let chat = user.chat().await;
        let second = user.ask_in(&chat, "Where can I eat?").await["sources"][1]["title"].clone();
        assert_eq!(user.ask_in(&chat, question).await["sources"][0]["title"], second);
    }
}

#[tokio::test]
async fn a_question_for_a_kind_of_place_gets_the_nearest_of_that_kind_and_no_other() {
    let app = TestApp::start().await;
    let shop = |metres: u32| {
        let hours = if metres == 700 { "24/7" } else { "08:00-09:00" };
        json!({"name": format!("Shop {metres}"), "category": "convenience", "opening_hours": hours, "lat": 31.0 + f64::from(metres) / 111_195.0, "lon": 121.0})
    };
    let misleading = json!({"name": "便利店旁的餐厅咖啡", "category": "cafe", "lat": 31.0, "lon": 121.0});
    app.places((1..=9).rev().map(|it| shop(100 * it)).chain([misleading])).await;
    open_restaurants(&app).await;
    let user = app.user().await;
    let chat = user.chat().await;
    let listed = async |question: &str| {
        let message = json!({"text": question, "lat": 31.0, "lon": 121.0});
        user.post(&format!("{chat}/messages"), message).await.expect(202);
        let answer = user.hear(&chat).await;
        let lines =
            text(&answer).lines().filter_map(|line| Some(line.strip_prefix("- ")?.split(':').next()?.to_owned()));
        Vec::from_iter(lines)
    };

    assert_eq!(listed("附近的便利店").await[..3], ["Shop 100", "Shop 200", "Shop 300"]);
    assert_eq!(listed("When does it open?").await, ["Shop 100"]);
    assert_eq!(listed("the second one?").await, ["Shop 200"]);
    assert_eq!(listed("附近24小时便利店").await, ["Shop 700"]);
    let mut restaurants = listed("推荐个餐厅").await;
    restaurants.sort();
    assert_eq!(restaurants, ["老街餐厅", "花生小馆"]);
}
