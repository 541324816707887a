#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self, _: &mut crate::term::Out) -> anyhow::Result<std::process::ExitCode> {
        anyhow::bail!("not written yet")
    }
}
