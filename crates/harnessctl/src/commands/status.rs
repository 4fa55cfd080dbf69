use std::time::Duration;

use anyhow::Result;
use harness_core::protocol::Listing;
use harness_core::units::short_ms;
use harnessd::client::Daemon;
use nix::unistd::User;

use crate::progress::print;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<i32> {
    let daemon = Daemon::connect_in_place()?;
    let sandboxes = daemon.list()?;
    print(&if args.json {
        format!("{:#}\n", serde_json::json!({ "version": 1, "service": daemon.is_service(), "sandboxes": sandboxes }))
    } else if sandboxes.is_empty() {
        "no sandboxes and no jobs\n".into()
    } else {
        table(&sandboxes, harness_host::clock::unix())
    })?;
    Ok(0)
}

fn row(sandbox: &Listing, now: Duration) -> [String; 9] {
    let or_dash = |text: Option<String>| text.filter(|text| !text.is_empty()).unwrap_or_else(|| "-".into());
    let user = |uid: u32| User::from_uid(uid.into()).ok().flatten().map_or_else(|| uid.to_string(), |user| user.name);
    let age = Duration::from_secs(now.saturating_sub(Duration::from_millis(sandbox.started_unix_ms)).as_secs());
    [
        sandbox.id.to_string(),
        match (sandbox.job, sandbox.ahead) {
            (false, _) => "sandbox".into(),
            (true, 0) => "job".into(),
            (true, ahead) => format!("queued behind {ahead}"),
        },
        or_dash(sandbox.slots.as_ref().map(|slots| format!("{} ({})", slots.group, slots.count))),
        or_dash(sandbox.owner.map(|owner| user(owner.uid))),
        or_dash(sandbox.owner.map(|owner| owner.pid.to_string())),
        humantime::format_duration(age).to_string(),
        or_dash(sandbox.cpu_usec.map(|usec| short_ms(usec as f64 / 1e3))),
        or_dash(Some(sandbox.cpus.iter().map(usize::to_string).collect::<Vec<_>>().join(","))),
        sandbox.label.clone(),
    ]
}

fn table(sandboxes: &[Listing], now: Duration) -> String {
    let header = ["ID", "STATE", "SLOTS", "USER", "PID", "AGE", "CPU", "CORES", "LABEL"].map(String::from);
    let rows: Vec<_> = [header].into_iter().chain(sandboxes.iter().map(|sandbox| row(sandbox, now))).collect();
    let widths: [usize; 9] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; 9]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("{}\n", cells.join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}
