//! Every error of the other crates is mapped to HTTP here, and nowhere else.

use axum::http::StatusCode;
use plaza_commands::CommandError;
use plaza_domain::{Invalid, Refusal};
use plaza_eventsourcing::log::Unstorable;
use plaza_identity::IdentityError;
use plaza_importers::ImportError;
use plaza_payments::CallbackError;

use super::{FieldError, Problem, whole_secs};

impl From<Invalid> for Problem {
    fn from(invalid: Invalid) -> Self {
        let mut problem = Self::new(StatusCode::UNPROCESSABLE_ENTITY, "invalid", invalid.to_string());
        problem.0.body.errors.push(FieldError { field: invalid.field, detail: invalid.reason });
        problem
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotFound(_) => Self::new(StatusCode::NOT_FOUND, "not_found", refusal.to_string()),
            Refusal::Forbidden(_) => Self::new(StatusCode::FORBIDDEN, "forbidden", refusal.to_string()),
            Refusal::Needs { code, detail } => Self::new(StatusCode::FORBIDDEN, code, detail),
            Refusal::Rule { code, detail } => Self::new(StatusCode::CONFLICT, code, detail),
            Refusal::Dated { code, detail, field, at } => {
                let mut problem = Self::new(StatusCode::CONFLICT, code, detail);
                problem.0.body.times.insert(field, at);
                problem
            }
            Refusal::NotYet { code, detail, wait } => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, code, detail).retry_after(whole_secs(wait))
            }
            Refusal::WrongPlace => Self::new(StatusCode::FORBIDDEN, "wrong_place", refusal.to_string()),
            Refusal::Suspended => Self::new(StatusCode::FORBIDDEN, "suspended", refusal.to_string()),
            Refusal::Changed(_) => Self::precondition_failed(refusal.to_string()),
            Refusal::Invalid(invalid) => invalid.into(),
        }
    }
}

impl From<CommandError> for Problem {
    fn from(error: CommandError) -> Self {
        match error {
            CommandError::Refused { refusal, position } => Self::from(refusal).at(position),
            CommandError::Taken { position, .. } => {
                Self::new(StatusCode::CONFLICT, "taken", error.to_string()).at(position)
            }
            CommandError::TooLarge => Self::new(StatusCode::CONFLICT, "too_large", error.to_string()),
            CommandError::KeyReused => Self::key_reused(),
            CommandError::Unstorable(Unstorable::TooLarge(_)) => {
                Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", error.to_string())
            }
            CommandError::Unstorable(Unstorable::Nul) => Self::unreadable(error.to_string()),
            CommandError::Busy => Self::busy(),
            CommandError::Unavailable(cause) => {
                let detail = "this may or may not have been done; repeat it with the same Idempotency-Key to be sure";
                Self::unavailable("unavailable", detail).caused_by(cause)
            }
            CommandError::Unstorable(Unstorable::NotJson(_) | Unstorable::Metadata(_))
            | CommandError::NotWritten
            | CommandError::Fault(_) => Self::fault(error),
        }
    }
}

impl From<CallbackError> for Problem {
    fn from(error: CallbackError) -> Self {
        match error {
            CallbackError::Forged(cause) => Self::new(StatusCode::BAD_REQUEST, "bad_signature", cause),
            CallbackError::Unreadable(cause) => Self::unreadable(cause),
            CallbackError::Provider(error) => {
                Self::unavailable("unavailable", "the notice could not be followed up").caused_by(error)
            }
        }
    }
}

impl From<ImportError> for Problem {
    fn from(error: ImportError) -> Self {
        match error {
            ImportError::Unreadable(cause) => Self::unreadable(format!("nothing was imported from the file: {cause}")),
            ImportError::Refused(error) => error.into(),
            ImportError::Interrupted { at, error } => Self::unavailable(
                "unavailable",
                format!("the import stopped at {at}; send the file again to finish it"),
            )
            .caused_by(error),
        }
    }
}

impl From<IdentityError> for Problem {
    fn from(error: IdentityError) -> Self {
        match error {
            IdentityError::Invalid(invalid) => invalid.into(),
            IdentityError::Refused(refusal) => refusal.into(),
            IdentityError::WrongCredentials => {
                Self::new(StatusCode::UNAUTHORIZED, "wrong_credentials", error.to_string())
            }
            IdentityError::TotpRequired { ref ticket, was_wrong } => {
                let code = if was_wrong { "wrong_totp" } else { "totp_required" };
                let mut problem = Self::new(StatusCode::UNAUTHORIZED, code, error.to_string());
                problem.0.body.ticket = Some(ticket.clone());
                problem
            }
            IdentityError::UsernameTaken => Self::new(StatusCode::CONFLICT, "username_taken", error.to_string()),
            IdentityError::SmsCapReached { secs } => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, "sms_cap_reached", error.to_string()).retry_after(secs)
            }
            IdentityError::RateLimited { limit, wait } => Self::rate_limited(limit, wait),
            IdentityError::NotFound => Self::not_found("user"),
            IdentityError::Command(error) => error.into(),
            IdentityError::Infra(error) => error.into(),
        }
    }
}

impl From<plaza_eventsourcing::Error> for Problem {
    fn from(error: plaza_eventsourcing::Error) -> Self {
        use plaza_eventsourcing::Error;
        match error {
            Error::Busy => Self::busy(),
            Error::Building | Error::Behind(_) => Self::unavailable("catching_up", error.to_string()),
            error if error.is_temporary() => {
                Self::unavailable("unavailable", "a server that this needs is not answering").caused_by(error)
            }
            error => Self::fault(error),
        }
    }
}
