use anyhow::Result;
use harness_core::profile::{SearchPath, resolve};
use harness_core::text::one_line;

use super::learn;
use crate::progress::print;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the profiles that have a name (the default)
    List,
    /// Print a profile with everything that it extends folded in
    Show {
        /// A name or a path
        profile: String,
        /// Override a key, as in cpu.quota=0.25
        #[arg(long, value_name = "KEY=VALUE")]
        set: Vec<String>,
    },
    /// Print a profile of the worst minutes in recordings made with --record
    Learn(learn::Args),
}

pub fn run(args: Args) -> Result<i32> {
    let search = SearchPath::from_env();
    match args.action.unwrap_or(Action::List) {
        Action::List => print(&list(&search))?,
        Action::Show { profile, set } => print(&resolve(&profile, &set, &search)?.profile.to_toml())?,
        Action::Learn(args) => return learn::run(args),
    }
    Ok(0)
}

fn list(search: &SearchPath) -> String {
    let names = search.names();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let line = |name: &String| {
        let about = match resolve(name, &[], search) {
            Ok(found) if found.location.starts_with("built-in") => found.profile.description.unwrap_or_default(),
            Ok(found) => format!("{} ({})", found.profile.description.unwrap_or_default(), found.location),
            Err(error) => format!("unusable: {error}"),
        };
        format!("{name:width$}  {}\n", one_line(about.trim()))
    };
    names.iter().map(line).collect()
}
