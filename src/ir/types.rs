//! The types of the values that templates read.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::{Field, Fields, ValueKind};
use crate::limits;
use crate::source::Span;
use crate::template::python;

/// Past this many, the literals of a union give way to their kind.
const MOST_LITERALS: usize = 256;

/// How deep a tool's schema is followed; it may refer to itself.
const SCHEMA_DEPTH: u32 = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Type {
    /// Anything. Nothing is ever reported about it.
    #[default]
    Unknown,
    /// Text that was read again as data. It is a string unless it happened to spell something else,
    /// so it is shown as one and otherwise treated as unknown.
    Reread,
    Null,
    Bool,
    Number(Bounds),
    String,
    /// Exactly this string, number or boolean.
    Literal(Arc<Value>),
    List(Arc<Type>),
    Object(Arc<Object>),
    /// Items that a template has made, and that are not a list.
    Sequence(Sequence, Arc<Type>),
    Tuple(Arc<Tuple>),
    /// Two or more, none of them a union or unknown. `Reread` can be paired with null only.
    Union(Arc<[Type]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequence {
    /// A generator: it has no length and no positions, and is always true.
    Lazy,
    /// The keys, values or items of a mapping: it has no positions.
    View,
    Range,
    /// A tuple of unknown length.
    Tuple,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tuple {
    pub items: Vec<Type>,
    /// Whether it comes from `groupby`, and so has the fields `grouper` and `list`.
    pub is_group: bool,
}

/// Inclusive bounds on a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub min: f64,
    pub max: f64,
    /// Whether its value has no fractional part.
    pub whole: bool,
    /// Whether it is Python's `float`, which prints with a point and cannot count or index.
    pub float: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Object {
    pub members: IndexMap<String, Member, FxBuildHasher>,
    /// The type of any other key. A closed object has none.
    pub rest: Option<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub ty: Type,
    pub required: bool,
    /// Where its name was declared.
    pub declared: Option<Span>,
}

impl Bounds {
    pub const ANY: Self =
        Self { min: f64::NEG_INFINITY, max: f64::INFINITY, whole: false, float: false };
    pub const COUNT: Self = Self { min: 0.0, whole: true, ..Self::ANY };

    pub fn holds(self, number: f64) -> bool {
        (self.min..=self.max).contains(&number) && (!self.whole || number.fract() == 0.0)
    }
}

impl Type {
    pub const NUMBER: Self = Self::Number(Bounds::ANY);
    pub const INTEGER: Self = Self::Number(Bounds { whole: true, ..Bounds::ANY });
    pub const COUNT: Self = Self::Number(Bounds::COUNT);
    pub const FLOAT: Self = Self::Number(Bounds { float: true, ..Bounds::ANY });

    pub fn literal(value: impl Into<Value>) -> Self {
        Self::of_value(&value.into())
    }

    pub fn list(item: Type) -> Self {
        Self::List(Arc::new(item))
    }

    pub fn sequence(shape: Sequence, item: Type) -> Self {
        Self::Sequence(shape, Arc::new(item))
    }

    pub fn tuple(items: impl Into<Vec<Type>>) -> Self {
        Self::Tuple(Arc::new(Tuple { items: items.into(), is_group: false }))
    }

    /// An object with any keys.
    pub fn map(value: Type) -> Self {
        Object { rest: Some(value), ..Object::default() }.into()
    }

    pub fn nullable(self) -> Self {
        Self::union([self, Self::Null])
    }

    /// The least type that holds them all; unknown if there are none.
    pub fn union(types: impl IntoIterator<Item = Type>) -> Self {
        let mut types = types.into_iter();
        let Some(first) = types.next() else { return Self::Unknown };
        let Some(second) = types.next() else { return first };
        let (mut kept, mut is_reread): (Vec<Type>, _) = (Vec::new(), false);
        for ty in [first, second].into_iter().chain(types) {
            for variant in ty.variants() {
                let variant = match variant {
                    Self::Unknown => return Self::Unknown,
                    Self::Reread => {
                        is_reread = true;
                        continue;
                    }
                    _ if kept.len() >= MOST_LITERALS => variant.widened(),
                    _ => variant.clone(),
                };
                if !kept.iter().any(|wider| wider.covers(&variant)) {
                    kept.retain(|narrower| !variant.covers(narrower));
                    kept.push(variant);
                }
            }
        }
        if is_reread {
            kept.retain(|ty| *ty == Self::Null);
            kept.insert(0, Self::Reread);
        }
        if [true, false]
            .iter()
            .all(|flag| kept.iter().any(|ty| matches!(ty, Self::Literal(v) if **v == *flag)))
        {
            kept.retain(|ty| ty.kind() != Some(ValueKind::Boolean));
            kept.push(Self::Bool);
        }
        if kept.len() > 1 { Self::Union(kept.into()) } else { kept.pop().unwrap_or_default() }
    }

    fn covers(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => {
                a.min <= b.min && b.max <= a.max && (b.whole || !a.whole) && (b.float || !a.float)
            }
            (Self::Number(Bounds { float: true, .. }), Self::Literal(_)) => false,
            (_, Self::Literal(value)) => self.admits(value),
            _ => self == other,
        }
    }

    /// The alternatives of a union; any other type is its own only one.
    pub fn variants(&self) -> &[Type] {
        match self {
            Self::Union(variants) => variants,
            _ => std::slice::from_ref(self),
        }
    }

    /// The same type without its literals and bounds.
    pub fn widened(&self) -> Type {
        match self {
            Self::Literal(_) | Self::Number(_) => self.kind().map_or(Self::Unknown, Self::of_kind),
            Self::Union(variants) => Self::union(variants.iter().map(Self::widened)),
            _ => self.clone(),
        }
    }

    pub fn without_null(&self) -> Type {
        Self::union(self.variants().iter().filter(|variant| **variant != Self::Null).cloned())
    }

    /// The same type, with every object in it allowed further keys.
    pub fn opened(&self) -> Type {
        match self {
            Self::List(item) => Self::list(item.opened()),
            Self::Object(object) => {
                let mut object = Object::clone(object);
                object.members.values_mut().for_each(|member| member.ty = member.ty.opened());
                object.rest.get_or_insert_default();
                object.into()
            }
            Self::Union(variants) => Self::union(variants.iter().map(Self::opened)),
            _ => self.clone(),
        }
    }

    /// The same type, or unknown if it is too large. Types share their parts, so a few steps that
    /// each nest a value twice could make one that takes for ever to look at.
    pub fn bounded(self) -> Type {
        if self.fits(&mut { limits::TYPE_PARTS }, limits::TYPE_DEPTH) {
            self
        } else {
            Self::Unknown
        }
    }

    fn fits(&self, parts: &mut usize, depth: usize) -> bool {
        if *parts == 0 || depth == 0 {
            return false;
        }
        *parts -= 1;
        let mut fits = |part: &Type| part.fits(parts, depth - 1);
        match self {
            Self::List(item) | Self::Sequence(_, item) => fits(item),
            Self::Tuple(tuple) => tuple.items.iter().all(fits),
            Self::Object(object) => {
                object.members.values().map(|member| &member.ty).chain(&object.rest).all(fits)
            }
            Self::Union(variants) => variants.iter().all(fits),
            _ => true,
        }
    }

    /// The kind that all of its values have, if they have one.
    pub fn kind(&self) -> Option<ValueKind> {
        match self {
            Self::Unknown | Self::Reread | Self::Null => None,
            Self::Bool => Some(ValueKind::Boolean),
            Self::Number(_) => Some(ValueKind::Number),
            Self::String => Some(ValueKind::String),
            Self::Literal(value) => ValueKind::of(value),
            Self::List(_) | Self::Sequence(..) | Self::Tuple(_) => Some(ValueKind::Array),
            Self::Object(_) => Some(ValueKind::Object),
            Self::Union(variants) => {
                variants[0].kind().filter(|&kind| variants.iter().all(|v| v.kind() == Some(kind)))
            }
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown | Self::Reread)
    }

    /// Whether its values can be listed.
    pub fn is_finite(&self) -> bool {
        self.variants().iter().all(|ty| matches!(ty, Self::Null | Self::Bool | Self::Literal(_)))
    }

    /// Whether it has values of several kinds, null aside.
    pub fn mixes_kinds(&self) -> bool {
        let mut kinds = self.variants().iter().filter_map(Type::kind);
        kinds.next().is_some_and(|first| kinds.any(|kind| kind != first))
    }

    pub fn is_nullable(&self) -> bool {
        self.variants().contains(&Self::Null)
    }

    pub fn is_lazy(&self) -> bool {
        matches!(self, Self::Sequence(Sequence::Lazy, _))
    }

    /// Whether every value is Python's `float`.
    pub fn is_float(&self) -> bool {
        self.variants().iter().all(|variant| match variant {
            Self::Number(bounds) => bounds.float,
            Self::Literal(value) => value.as_f64().is_some_and(|number| number.fract() != 0.0),
            _ => false,
        })
    }

    /// Whether every value is a number with no fractional part.
    pub fn is_whole(&self) -> bool {
        self.variants().iter().all(|variant| match variant {
            Self::Number(bounds) => bounds.whole,
            Self::Literal(value) => value.as_f64().is_some_and(|number| number.fract() == 0.0),
            _ => false,
        })
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }

    /// Whether `value` has this type. As in the output check, undeclared keys do no harm.
    pub fn admits(&self, value: &Value) -> bool {
        match (self, value) {
            (Self::Unknown | Self::Reread, _)
            | (Self::Null, Value::Null)
            | (Self::Bool, Value::Bool(_))
            | (Self::String, Value::String(_)) => true,
            (Self::Number(bounds), Value::Number(number)) => {
                number.as_f64().is_some_and(|number| bounds.holds(number))
            }
            (Self::Literal(literal), _) => {
                **literal == *value || (value.is_number() && literal.as_f64() == value.as_f64())
            }
            (Self::List(item), Value::Array(items)) => items.iter().all(|value| item.admits(value)),
            (Self::Object(object), Value::Object(fields)) => {
                (object.members.iter()).all(|(name, member)| {
                    fields.get(name).map_or(!member.required, |value| member.ty.admits(value))
                })
            }
            (Self::Union(variants), _) => variants.iter().any(|variant| variant.admits(value)),
            _ => false,
        }
    }

    pub fn of_kind(kind: ValueKind) -> Self {
        match kind {
            ValueKind::String => Self::String,
            ValueKind::Number => Self::NUMBER,
            ValueKind::Boolean => Self::Bool,
            ValueKind::Array => Self::list(Self::Unknown),
            ValueKind::Object => Self::map(Self::Unknown),
        }
    }

    pub fn of_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Array(items) => Self::list(Self::union(items.iter().map(Self::of_value))),
            Value::Object(fields) => {
                Object::closed(fields.iter().map(|(name, value)| (&**name, Self::of_value(value))))
                    .into()
            }
            scalar => Self::Literal(Arc::new(scalar.clone())),
        }
    }

    pub fn of_field(field: &Field) -> Self {
        let bound = |number: &Option<serde_json::Number>| {
            number.as_ref().and_then(serde_json::Number::as_f64)
        };
        let ty = match field.kind {
            _ if !field.choices.is_empty() => Self::union(field.choices.iter().map(Self::of_value)),
            ValueKind::Number => Self::Number(Bounds {
                min: bound(&field.minimum).unwrap_or(Bounds::ANY.min),
                max: bound(&field.maximum).unwrap_or(Bounds::ANY.max),
                ..Bounds::ANY
            }),
            ValueKind::Array => {
                Self::list(field.items.as_deref().map_or(Self::Unknown, Self::of_field))
            }
            ValueKind::Object if !field.properties.is_empty() => {
                Object::of_fields(&field.properties).into()
            }
            kind => Self::of_kind(kind),
        };
        if field.nullable { ty.nullable() } else { ty }
    }

    /// As much of a tool's JSON Schema as our types can say.
    pub fn of_json_schema(schema: &Value) -> Self {
        Self::of_subschema(schema, schema, SCHEMA_DEPTH)
    }

    fn of_subschema(schema: &Value, root: &Value, depth: u32) -> Self {
        let Some(depth) = depth.checked_sub(1) else { return Self::Unknown };
        let inner = |schema: &Value| Self::of_subschema(schema, root, depth);
        if let Some(pointer) = schema["$ref"].as_str() {
            // A reference costs more depth, since each one may fan out to the whole schema again.
            let target = pointer.strip_prefix('#').and_then(|pointer| root.pointer(pointer));
            return target.map_or(Self::Unknown, |target| {
                Self::of_subschema(target, root, depth.saturating_sub(1))
            });
        }
        if let Some(choices) = schema["enum"].as_array() {
            return Self::union(choices.iter().map(Self::of_value));
        }
        if let Some(options) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            return Self::union(options.iter().map(inner));
        }
        let names =
            schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        Self::union(names.iter().map(|name| {
            match (name.as_str(), schema["properties"].as_object()) {
                (Some("null"), _) => Self::Null,
                (Some("boolean"), _) => Self::Bool,
                (Some("string"), _) => Self::String,
                (Some("number"), _) => Self::NUMBER,
                (Some("integer"), _) => Self::INTEGER,
                (Some("array"), _) => Self::list(inner(&schema["items"])),
                (Some("object"), None) => Self::map(inner(&schema["additionalProperties"])),
                (Some("object"), Some(properties)) => {
                    let is_required = |name: &str| {
                        schema["required"]
                            .as_array()
                            .is_some_and(|all| all.iter().any(|n| n == name))
                    };
                    let member = |(name, schema): (&String, &Value)| {
                        (
                            name.clone(),
                            Member {
                                ty: inner(schema),
                                required: is_required(name),
                                declared: None,
                            },
                        )
                    };
                    let rest = schema
                        .get("additionalProperties")
                        .filter(|rest| **rest != false)
                        .map(inner);
                    Object { members: properties.iter().map(member).collect(), rest }.into()
                }
                _ => Self::Unknown,
            }
        }))
    }
}

impl Object {
    /// An object with exactly these members.
    pub fn closed<'a>(members: impl IntoIterator<Item = (&'a str, Type)>) -> Self {
        let member = |(name, ty): (&str, Type)| {
            (name.to_owned(), Member { ty, required: true, declared: None })
        };
        Self { members: members.into_iter().map(member).collect(), rest: None }
    }

    pub fn of_fields(fields: &Fields) -> Self {
        let members = fields.iter().map(|(name, field)| {
            (
                name.value.clone(),
                Member {
                    ty: Type::of_field(field),
                    required: field.required,
                    declared: Some(name.span),
                },
            )
        });
        Self { members: members.collect(), rest: None }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.members.keys().map(String::as_str)
    }
}

impl From<Object> for Type {
    fn from(object: Object) -> Self {
        Self::Object(Arc::new(object))
    }
}

/// As in `{score: number, tags?: string[], kind: 'a' | 'b', ...}`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unknown => f.write_str("any"),
            Self::Null => f.write_str("null"),
            Self::Bool => f.write_str("boolean"),
            Self::Number(_) => f.write_str("number"),
            Self::String | Self::Reread => f.write_str("string"),
            Self::Literal(value) if value.is_string() => f.write_str(&python::repr(value)),
            Self::Literal(value) => write!(f, "{value}"),
            Self::Tuple(tuple) => {
                let items: Vec<_> = tuple.items.iter().map(Self::to_string).collect();
                write!(f, "({})", items.join(", "))
            }
            Self::Sequence(Sequence::Lazy, item) => write!(f, "lazy {}", Self::List(item.clone())),
            Self::List(item) | Self::Sequence(_, item) => match &**item {
                Self::Unknown => f.write_str("array"),
                Self::Union(_) => write!(f, "({item})[]"),
                _ => write!(f, "{item}[]"),
            },
            Self::Object(object) => object.fmt(f),
            Self::Union(variants) => variants
                .iter()
                .enumerate()
                .try_for_each(|(at, ty)| write!(f, "{}{ty}", if at == 0 { "" } else { " | " })),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let members = (self.members.iter()).map(|(name, member)| {
            format!("{name}{}: {}", if member.required { "" } else { "?" }, member.ty)
        });
        let rest = match &self.rest {
            Some(Type::Unknown) if self.members.is_empty() => return f.write_str("object"),
            Some(Type::Unknown) => Some("...".to_owned()),
            Some(ty) => Some(format!("[key]: {ty}")),
            None => None,
        };
        write!(f, "{{{}}}", members.chain(rest).collect::<Vec<_>>().join(", "))
    }
}
