//! What a body or an answer looks like.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

/// A media type, and a reference to a schema that is defined when it is asked for.
#[derive(Clone, Copy)]
pub(super) struct Shape(&'static str, fn(&mut SchemaGenerator) -> Schema);

const JSON: &str = "application/json";

#[rustfmt::skip]
impl Shape {
    pub(super) const JOB_PATCH: Self = Self("application/merge-patch+json", |all| plain(all, "JobPatch", "object", "A JSON merge patch of a job: `null` removes a key."));
    pub(super) const OUTPUT: Self = Self(JSON, |_| json_schema!({"description": "Any JSON."}));
    pub(super) const OUTPUTS: Self = Self(JSON, |all| plain(all, "Outputs", "object", "The output of each step that has succeeded, by the step's name."));
    pub(super) const OPEN_API: Self = Self(JSON, |all| plain(all, "OpenApi", "object", "This document."));
    pub(super) const METRICS: Self = Self("application/openmetrics-text", |all| plain(all, "Metrics", "string", "OpenMetrics text."));
    pub(super) const LOG: Self = Self("text/plain", |all| plain(all, "Log", "string", "Output as it was written."));
    pub(super) const PROBLEM: Self = Self(crate::problem::MEDIA_TYPE, SchemaGenerator::subschema_for::<tocsin_api::ProblemDetails>);

    /// OpenAPI's `content`.
    pub(super) fn content(self, schemas: &mut SchemaGenerator) -> Value {
        json!({self.0: {"schema": self.1(schemas)}})
    }
}

/// The JSON of a `T`.
pub(super) fn of<T: JsonSchema>() -> Shape {
    Shape(JSON, SchemaGenerator::subschema_for::<T>)
}

fn plain(all: &mut SchemaGenerator, name: &str, kind: &str, description: &str) -> Schema {
    let schema = json!({"type": kind, "description": description});
    all.definitions_mut().insert(name.into(), schema);
    json_schema!({"$ref": format!("#/components/schemas/{name}")})
}
