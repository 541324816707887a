//! Real compilers, with faults of Debian 12's glslang and SPIRV-Tools. The guide's test has two more.
#![cfg(unix)]

use crate::support::Scratch;
use shaderdump_spirv::UndefinedBehaviour;

const SHADERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/rerun/stock_shaders");
const GLSLANG: &str = "/usr/bin/glslangValidator -V --quiet -Isrc/lib -DLAYERS=4 src/terrain.frag";

fn project() -> Scratch {
    let scratch = Scratch::new();
    scratch.pasted(&format!("cp -r '{SHADERS}' src")).expect(0, &[]);
    scratch
}

#[test]
#[ignore = "needs glslang and spirv-val"]
fn a_sampler_in_a_struct_gives_a_module_that_vulkan_refuses() {
    let scratch = project();
    let check = "--check 'spirv-val --target-env vulkan1.0 {}'";
    scratch
        .typed(&format!("reduce -o small {check} -- {GLSLANG} -DDECALS -R --amb"))
        .expect(0, &[]);
    let small = scratch.read("small/terrain.frag");
    assert!(small.len() <= 200 && small.contains("sampler2D"), "{small}");
    scratch.pasted("rm -r src; small/reproduce.sh").expect(1, &["invalid opaque type"]);
}

#[test]
#[ignore = "needs glslang, spirv-opt and spirv-val"]
fn the_guilty_pass_of_spirv_opt_is_left_with_a_valid_and_defined_module() {
    let scratch = project();
    scratch.pasted(&format!("{GLSLANG} -o in.spv")).expect(0, &[]);
    let build = "/usr/bin/spirv-opt -O --descriptor-scalar-replacement -Os in.spv -o out.spv";
    let result = scratch.typed(&format!("reduce --json -o small -- {build}")).expect(0, &[]).json()
        ["results"][0]
        .take();
    assert_eq!(
        result["command"],
        "/usr/bin/spirv-opt --descriptor-scalar-replacement in.spv -o out.spv"
    );
    assert!(result["after"]["instructions"].as_u64() <= Some(35), "{result}");
    scratch.pasted("spirv-val --target-env vulkan1.0 small/in.spv").expect(0, &[]);
    assert!(
        UndefinedBehaviour::of(&std::fs::read(scratch.path("small/in.spv")).unwrap()).is_empty()
    );
    scratch.pasted("small/reproduce.sh").expect(1, &["invalid index"]);
}

#[test]
#[ignore = "needs glslang and ninja"]
fn ninja_sees_the_same_through_the_launcher() {
    let scratch = project();
    let built = |launcher: &str| {
        let rule = format!(
            "rule glsl\n  command = {launcher} {GLSLANG} $flags -o $out\n  description = $out\n"
        );
        scratch.write(
            "build.ninja",
            rule + "build good.spv: glsl\nbuild bad.spv: glsl | good.spv\n  flags = -DDECALS\n",
        );
        let ran = scratch.pasted("rm -f good.spv; ninja").expect(1, &["FAILED: bad.spv"]);
        (
            ran.stdout.replace(&format!("{launcher} /usr"), "/usr"),
            std::fs::read(scratch.path("good.spv")).unwrap(),
        )
    };
    let launcher = format!("{} run --quiet --failures fails --", env!("CARGO_BIN_EXE_shaderdump"));
    assert_eq!(built(&launcher), built(""));
    scratch
        .typed("list fails")
        .expect(0, &["1 in glslangValidator: exits with 2: ERROR: 'non-opaque uniforms"]);
}

#[test]
#[ignore = "needs slangc"]
fn a_module_that_slang_imports_is_pasted_into_the_input() {
    let scratch = Scratch::new();
    scratch.write("src/a.slang", "import fx.soft_light;\nfloat lit() { return soft(); }\n");
    scratch.write("src/lib/fx/soft-light.slang", "module soft_light;\n__include curve;\n");
    scratch.write(
        "src/lib/fx/curve.slang",
        "implementing soft_light;\npublic float soft() { return knee; }\n",
    );
    scratch
        .typed("reduce -o small -- slangc -I src/lib src/a.slang -target hlsl")
        .expect(0, &["2 more files"]);
    assert_eq!(
        shaderdump_format::files::names(&scratch.path("small")).unwrap(),
        ["a.slang", "reproduce.sh"]
    );
    scratch.pasted("rm -r src; small/reproduce.sh").expect(255, &["undefined identifier 'knee'"]);
}
