//! The OpenAPI document and Swagger UI. The details that all routes share are added here, once.

mod generators;

use axum::Router;
use utoipa::OpenApi;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, Object, Ref, Required, Response, ResponseBuilder, Type};
use utoipa_swagger_ui::{Config, SwaggerUi};

use crate::problem::ProblemBody;
use crate::routes::{RouteRules, operations};

const DESCRIPTION: &str = "The backend of a city app.\n\n\
    A command answers once its events are committed, and gives their position in `Plaza-Position`. Send that header \
    with a query to be sure to see them. Money is a whole number of minor units. An unknown field is an error. A client \
    that cannot send `PATCH` can send `POST` with `X-HTTP-Method-Override: PATCH`.";

#[derive(OpenApi)]
#[openapi(info(title = "Plaza"), components(schemas(ProblemBody)))]
struct Document;

pub(crate) fn router(routes: openapi::OpenApi, rules: &RouteRules) -> Router {
    let mut document = Document::openapi().merge_from(routes);
    document.info.description = Some(DESCRIPTION.to_owned());
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("bearer", bearer);
    let mut key = Http::new(HttpAuthScheme::Bearer);
    key.description = Some("A place's API key, with the scope that the route names.".into());
    document.components.get_or_insert_default().add_security_scheme("key", SecurityScheme::Http(key));
    for (path, item) in &mut document.paths.paths {
        for (method, operation) in operations(item) {
            if let Some(scope) = rules.scope_of(&method, path) {
                operation.security.get_or_insert_default().push(SecurityRequirement::new("key", [<&str>::from(scope)]));
            }
        }
        if let Some(query) = &mut item.get {
            complete(
                query,
                Some(header("Plaza-Position", Type::Integer, "Wait up to 5 s to see at least this position.")),
            );
        }
        for command in [&mut item.post, &mut item.put, &mut item.patch, &mut item.delete].into_iter().flatten() {
            let meaning = "A repeat of a success, within 24 hours, gets the first answer and does nothing.";
            let is_for_anyone = command.security.iter().flatten().any(|security| *security == Default::default());
            let is_idempotent = !is_for_anyone
                && !["/v1/auth/", "/v1/me/totp", "/v1/me/recovery-codes"].iter().any(|it| path.starts_with(it));
            complete(command, is_idempotent.then(|| header("Idempotency-Key", Type::String, meaning)));
            let refusal = problem("A business rule forbids it, and `code` says which. Nothing has changed.");
            command.responses.responses.entry("409".into()).or_insert(refusal.into());
        }
    }
    let config = Config::default().validator_url("none");
    let mut document = serde_json::json!(document);
    generators::refine(&mut document);
    SwaggerUi::new("/docs").external_url_unchecked("/openapi.json", document).config(config).into()
}

fn header(name: &str, kind: Type, meaning: &str) -> Parameter {
    let parameter = ParameterBuilder::new().name(name).parameter_in(ParameterIn::Header).required(Required::False);
    parameter.description(Some(meaning)).schema(Some(Object::with_type(kind))).build()
}

fn complete(operation: &mut Operation, header: Option<Parameter>) {
    operation.parameters.get_or_insert_default().extend(header.map(Into::into));
    operation
        .responses
        .responses
        .insert("default".into(), problem("An error. A 429 or a 503 has `Retry-After`.").into());
}

fn problem(description: &str) -> Response {
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    ResponseBuilder::new().description(description).content("application/problem+json", content).build()
}
