use shaderdump::shader_compile;

#[shader_compile(name)]
fn no_input(name: &str) -> Result<&str, String> {
    Ok(name)
}

#[shader_compile(name = "a", input = shaderdump::spirv(&[]))]
fn named_arguments() -> Result<(), String> {
    Ok(())
}

#[shader_compile("a", shaderdump::spirv(&[]), varient = 1)]
fn misspelt() -> Result<(), String> {
    Ok(())
}

#[shader_compile("a", shaderdump::spirv(&[]))]
fn no_result() {}

#[shader_compile("a", shaderdump::spirv(&[]))]
async fn asynchronous() -> Result<(), String> {
    Ok(())
}

#[shader_compile("a", shaderdump::spirv(&[]))]
struct NotAFunction;

fn main() {}
