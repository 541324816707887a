// Runs the passes of `spirv-opt -O` one at a time, so that each can be dumped, timed, verified and
// skipped. docs/c.md says how to build it.
#include <shaderdump.hpp>
#include <spirv-tools/libspirv.hpp>
#include <spirv-tools/optimizer.hpp>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

using Module = std::vector<uint32_t>;

constexpr spv_target_env environment = SPV_ENV_UNIVERSAL_1_6;
constexpr size_t header_words = 5;

const shaderdump_declaration keep_invalid = SHADERDUMP_DECLARE_FLAG(
    "keep_invalid", "Optimise an input that the validator rejects.", SHADERDUMP_CHANGES_CODE);
const shaderdump_declaration *const declarations[] = {&keep_invalid, nullptr};
shaderdump_registry dumps = SHADERDUMP_REGISTRY("SPIRV_PASSES", declarations, 0);

spvtools::MessageConsumer keeping_first_error(std::string &error) {
    return [&error](spv_message_level_t level, const char *, const spv_position_t &, const char *text) {
        if (level <= SPV_MSG_ERROR && error.empty()) error = text;
    };
}

/// Empty for a valid module.
std::string validator_error(const Module &module) {
    std::string error;
    spvtools::SpirvTools tools(environment);
    tools.SetMessageConsumer(keeping_first_error(error));
    if (tools.Validate(module)) return "";
    return error.empty() ? "the validator rejects it" : error;
}

const auto printer = shaderdump::binary_printer<Module>(
    "spv", [](const Module &module) -> const Module & { return module; }, validator_error);

void validate(const Module &module) {
    if (std::string error = validator_error(module); !error.empty()) throw std::runtime_error(error);
}

Module parse(std::string_view bytes) {
    if (bytes.size() % sizeof(uint32_t) != 0 || bytes.size() < header_words * sizeof(uint32_t))
        throw std::runtime_error("this is not SPIR-V: it is not a header and whole words");
    Module module(bytes.size() / sizeof(uint32_t));
    std::memcpy(module.data(), bytes.data(), bytes.size());
    return module;
}

/// Whether the pass changed the module.
bool run_pass(const std::string &name, Module &module) {
    std::string error;
    spvtools::Optimizer optimizer(environment);
    optimizer.SetMessageConsumer(keeping_first_error(error));
    spvtools::OptimizerOptions options;
    options.set_run_validator(false);
    Module result;
    if (!optimizer.RegisterPassFromFlag("--" + name) ||
        !optimizer.Run(module.data(), module.size(), &result, options))
        throw std::runtime_error(error.empty() ? name + " failed" : error);
    module.swap(result);
    return module != result;
}

std::vector<std::string> performance_passes() {
    spvtools::Optimizer optimizer(environment);
    const std::vector<const char *> names = optimizer.RegisterPerformancePasses().GetPassNames();
    return {names.begin(), names.end()};
}

size_t instructions(const Module &module) {
    size_t count = 0;
    for (size_t at = header_words; at < module.size(); at += std::max(module[at] >> 16, 1u)) count++;
    return count;
}

Module optimize(const std::string &name, std::string_view input) {
    static const std::vector<std::string> passes = performance_passes();
    shaderdump::Shader sh(SHADERDUMP_BEGIN_IN(&dumps, name.c_str(), "spv", input.data(), input.size()));
    size_t size = 0;
    if (const void *edited = SHADERDUMP_OVERRIDE(sh, "input", "spv", &size))
        input = {static_cast<const char *>(edited), size};

    Module module;
    SHADERDUMP_STAGE(sh, "parse", module = parse(input));
    SHADERDUMP_DUMP_IR(sh, &printer, "translated_ir_bc", "parsed", &module);
    if (!SHADERDUMP_FLAG(sh, "keep_invalid"))
        SHADERDUMP_STAGE_WITH_IR(sh, &printer, "validate", &module, validate(module));

    bool progress = false;
    for (const std::string &pass : passes) {
        // `scalar-replacement=100` is one pass with an argument.
        const std::string title = pass.substr(0, pass.find('='));
        SHADERDUMP_OPT_PASS(sh, &printer, title.c_str(), &module, progress, run_pass(pass, module));
    }
    if (!progress) SHADERDUMP_MESSAGE(sh, "no pass changed the module");

    SHADERDUMP_DUMP_IR(sh, &printer, "opt_ir_bc", "optimized", &module);
    SHADERDUMP_METRIC(sh, "instructions", instructions(module));
    SHADERDUMP_METRIC(sh, "words", module.size());
    sh.finish();
    return module;
}

std::string read_file(const std::string &path) {
    std::string bytes(std::filesystem::file_size(path), '\0');
    std::ifstream file(path, std::ios::binary);
    if (!file.read(bytes.data(), static_cast<std::streamsize>(bytes.size())))
        throw std::runtime_error("it cannot be read");
    return bytes;
}

void write_file(const std::string &path, const Module &module) {
    std::ofstream file(path, std::ios::binary);
    file.write(reinterpret_cast<const char *>(module.data()),
               static_cast<std::streamsize>(module.size() * sizeof(uint32_t)));
    if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

} // namespace

int main(int argc, char **argv) {
    std::vector<std::string> inputs;
    std::string output;
    bool is_misused = false;
    for (int at = 1; at < argc; at++) {
        if (argv[at] == std::string_view("-o") && at + 1 < argc) output = argv[++at];
        else if (argv[at][0] == '-') is_misused = true;
        else inputs.push_back(argv[at]);
    }
    if (is_misused || inputs.empty() || (!output.empty() && inputs.size() > 1)) {
        std::cerr << "usage: spirv-passes INPUT.spv -o OUTPUT.spv\n       spirv-passes INPUT.spv...\n";
        return 2;
    }

    int status = 0;
    shaderdump_begin_run(&dumps);
    for (const std::string &input : inputs) {
        try {
            const Module module = optimize(input, read_file(input));
            if (!output.empty()) write_file(output, module);
        } catch (const std::exception &error) {
            std::cerr << input << ": " << error.what() << '\n';
            status = 1;
        }
    }
    shaderdump_end_run(&dumps);
    return status;
}
