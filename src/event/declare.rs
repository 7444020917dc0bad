//! The two macros with which `kinds` declares events.

/// Structs that events hold. A field that an older log lacks is read as its default, and one
/// under `optional` is left out of the log when it is `None`.
macro_rules! records {
    ($(
        $(#[doc = $doc:literal])*
        $name:ident { $($(#[$meta:meta])* $field:ident: $ty:ty),* $(,)? }
        $(optional { $($(#[$optional_meta:meta])* $optional:ident: $optional_ty:ty),* $(,)? })?;
    )*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default)]
        pub struct $name {
            $($(#[$meta])* pub $field: $ty,)*
            $($(
                $(#[$optional_meta])*
                #[serde(skip_serializing_if = "Option::is_none")]
                pub $optional: Option<$optional_ty>,
            )*)?
        }

        impl super::Texts for $name {
            fn replace_texts(&mut self, _replace: &super::texts::Replace) {
                $(self.$field.replace_texts(_replace);)*
                $($(self.$optional.replace_texts(_replace);)*)?
            }
        }
    )*};
}

/// `EventKind`, with a variant and a struct for each type in the log.
macro_rules! events {
    ($(
        $(#[doc = $doc:literal])*
        $type:literal $name:ident { $($fields:tt)* } $(optional { $($optional:tt)* })?;
    )*) => {
        records! {$( $(#[doc = $doc])* $name { $($fields)* } $(optional { $($optional)* })?; )*}

        /// It serialises as the `data` of its line in the log.
        #[derive(Clone, Debug, serde::Serialize)]
        #[serde(untagged)]
        #[allow(clippy::large_enum_variant, reason = "events are passed on, not kept")]
        pub enum EventKind {
            $($name($name),)*
        }

        impl EventKind {
            /// Its `type` in the log.
            pub fn name(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $type,)*
                }
            }

            pub(super) fn read(name: &str, data: &serde_json::Value) -> Result<Self, serde_json::Error> {
                match name {
                    $($type => serde::Deserialize::deserialize(data).map(Self::$name),)*
                    _ => Err(serde::de::Error::custom(format!("there is no event `{name}`"))),
                }
            }

            pub(super) fn schemas(
                generator: &mut schemars::SchemaGenerator,
            ) -> Vec<(&'static str, schemars::Schema)> {
                vec![$(($type, <$name as schemars::JsonSchema>::json_schema(generator)),)*]
            }
        }

        impl super::Texts for EventKind {
            fn replace_texts(&mut self, replace: &super::texts::Replace) {
                match self {
                    $(Self::$name(data) => data.replace_texts(replace),)*
                }
            }
        }

        $(impl From<$name> for EventKind {
            fn from(data: $name) -> Self {
                Self::$name(data)
            }
        })*
    };
}

pub(super) use {events, records};
