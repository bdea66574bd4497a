//! Why a request came to nothing, and its RFC 9457 document.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tocsin_api::{Fault, ProblemDetails};
use tocsin_runtime::service::{ErrorKind, ServiceError};

pub(crate) const MEDIA_TYPE: &str = "application/problem+json";

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request came to nothing.
#[derive(Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) detail: String,
    code: Option<&'static str>,
    /// The located faults of its body.
    faults: Vec<Fault>,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: detail.into(),
            code: None,
            faults: Vec::new(),
        }
    }

    pub(crate) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub(crate) fn invalid(pointer: &str, message: impl Into<String>) -> Self {
        ServiceError::invalid(pointer, message).into()
    }
}

/// A failure of the database is logged, since the answer keeps its details back.
impl From<ServiceError> for Problem {
    fn from(error: ServiceError) -> Self {
        let (detail, mut faults) = (error.to_string(), Vec::new());
        let code = matches!(error, ServiceError::Refused(ErrorKind::UnknownWorker, _))
            .then_some(tocsin_api::workers::UNKNOWN_WORKER);
        let status = match error {
            ServiceError::Refused(kind, _) => match kind {
                ErrorKind::BadRequest => StatusCode::BAD_REQUEST,
                ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
                ErrorKind::Forbidden => StatusCode::FORBIDDEN,
                ErrorKind::NotFound | ErrorKind::UnknownWorker => StatusCode::NOT_FOUND,
                ErrorKind::Conflict => StatusCode::CONFLICT,
                ErrorKind::Stale => StatusCode::PRECONDITION_FAILED,
                ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
                ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            },
            ServiceError::Invalid(found) => {
                faults = found;
                StatusCode::UNPROCESSABLE_ENTITY
            }
            ServiceError::Store(cause) => {
                tracing::error!("a request failed: {cause}");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self {
            status,
            detail,
            code,
            faults,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = self.status;
        let document = ProblemDetails {
            kind: "about:blank".into(),
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            detail: self.detail,
            code: self.code.map(Into::into),
            span: self.faults.first().map(|first| first.span),
            errors: self.faults,
        };
        let media_type = [(header::CONTENT_TYPE, MEDIA_TYPE)];
        let mut response = (status, media_type, axum::Json(document)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            let challenge = HeaderValue::from_static("Bearer realm=\"tocsin\"");
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, challenge);
        }
        response
    }
}
