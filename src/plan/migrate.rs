//! Brings the JSON of an older plan to the current version. No old IR type is kept.

use serde_json::Value;

/// From one version to the next. A release adds one at most.
pub struct Migration {
    /// The parts of the schema whose change it makes up for, such as `Limits.max_iterations`.
    #[cfg_attr(not(test), expect(dead_code, reason = "the compatibility test reads it"))]
    pub covers: &'static [&'static str],
    /// It may be given any JSON, and leaves alone what it does not recognise.
    pub apply: fn(&mut Value),
}

/// The first takes version 1 to 2.
pub const MIGRATIONS: &[Migration] = &[
    // The first release ignores what it does not know, and must not run a plan without its policies.
    Migration { covers: &[], apply: |_| () },
];

pub fn upgrade(plan: &mut Value, migrations: &[Migration]) -> Result<(), String> {
    let version = plan.get("plan_version").ok_or("it is damaged: it has no `plan_version`")?;
    let latest = migrations.len() + 1;
    let done = version.as_u64().and_then(|version| usize::try_from(version).ok()?.checked_sub(1));
    let pending = done.and_then(|done| migrations.get(done..)).ok_or_else(|| {
        format!("it has version {version}, and this conductor reads up to version {latest}")
    })?;
    plan["plan_version"] = latest.into();
    pending.iter().for_each(|migration| (migration.apply)(plan));
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_later_migrations_apply_and_in_order() {
        let migrations = [
            Migration { covers: &[], apply: |plan| plan["b"] = plan["a"].take() },
            Migration { covers: &[], apply: |plan| plan["c"] = plan["b"].take() },
        ];
        let upgraded = |version: i32| {
            let mut plan = json!({"plan_version": version, "a": 1, "b": 2, "c": 3});
            upgrade(&mut plan, &migrations).map(|()| json!([plan["plan_version"], plan["c"]]))
        };
        assert_eq!([1, 2, 3].map(upgraded), [1, 2, 3].map(|c| Ok(json!([3, c]))));
        assert!([-1, 0, 4].map(upgraded).iter().all(Result::is_err));
    }
}
