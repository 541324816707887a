// Each scene is one way in which a C++ compiler uses the library. The argument chooses one.
#include "toy.h"
#include <shaderdump.hpp>
#include <pthread.h>
#include <stdexcept>
#include <vector>

namespace {

struct Module {
    std::vector<uint32_t> words{1};
};

struct Named {
    std::string name = "padding";
};

// Its `Module` does not lie at its start.
struct Program : Named, Module {};

shaderdump::Shader begin(const char *name) { return shaderdump::Shader(SHADERDUMP_BEGIN(name, "txt", "1\n", 2)); }

bool push(Module &module, uint32_t word) {
    module.words.push_back(word);
    return true;
}

const auto streamed = shaderdump::text_printer<Module>("ir", [](const Module &module, std::ostream &out) {
    for (uint32_t word : module.words) out << word << ';';
});

void optimize(const shaderdump::Shader &sh, const shaderdump::PrinterOf<Module> *chosen, Program &program) {
    bool progress = false;
    shaderdump::Scope stage(SHADERDUMP_OPEN_STAGE(sh, "optimize"));
    SHADERDUMP_OPT_PASS(sh, chosen, "push", &program, progress, push(program, std::max<uint32_t>(2, 0)));
    EXPECT(progress);
}

void printers() {
    const std::string title = "words:";
    const auto counted = shaderdump::text_printer<Module>(
        "count", [&](const Module &module) { return title + std::to_string(module.words.size()); },
        [](const Module &module) { return module.words.size() > 2 ? "too long" : ""; });
    const auto binary = shaderdump::binary_printer<Module>("bin", [](const Module &module) -> auto & { return module.words; });
    const auto throwing = shaderdump::text_printer<Module>(
        "lost", [](const Module &) -> std::string { throw std::runtime_error("no ink"); });
    Program program;
    toy plain{1};
    auto sh = begin("printers");
    optimize(sh, &streamed, program);
    optimize(sh, &counted, program);
    optimize(sh, &binary, program);
    optimize(sh, &throwing, program);
    const auto by_hand = SHADERDUMP_OPEN_OPT_PASS(sh, &streamed, "by-hand", &program);
    if (by_hand != SHADERDUMP_SKIPPED) program.words = {9};
    SHADERDUMP_CLOSE_PASS(by_hand, &streamed, &program, SHADERDUMP_CHANGED);
    // These guards outlive the shader.
    shaderdump::Shader part(SHADERDUMP_PART(sh, "shade"));
    shaderdump::Scope entered(SHADERDUMP_ENTER(part));
    SHADERDUMP_STAGE(part, "nested", [&] {
        SHADERDUMP_PASS_V(SHADERDUMP_CURRENT(), &printer, "add", &plain, add(&plain, 1));
    }());
    sh.finish();
}

struct Custom {
    const Custom *thrown_at = this;
};

template <class Throw> void compile(const char *name, Throw raise) {
    auto sh = begin(name);
    Module module;
    const auto inner = [&] { SHADERDUMP_PASS_V(sh, &streamed, "inner", &module, (push(module, 7), raise())); };
    shaderdump::Scope stage(SHADERDUMP_OPEN_STAGE(sh, "optimize"));
    SHADERDUMP_PASS_V(sh, &streamed, "outer", &module, inner());
    SHADERDUMP_FINISH(sh);
}

void nest() {
    try {
        throw std::logic_error("the cause");
    } catch (...) {
        std::throw_with_nested(std::runtime_error("the effect"));
    }
}

void exceptions() {
    try {
        compile("standard", [] { throw std::out_of_range("no such register"); });
    } catch (const std::out_of_range &error) {
        puts(error.what());
    }
    try {
        compile("custom", [] { throw Custom(); });
    } catch (const Custom &custom) {
        puts(custom.thrown_at == &custom ? "the same object" : "a copy");
    }
    try {
        compile("nested", nest);
    } catch (const std::runtime_error &error) {
        puts(error.what());
    }
    try {
        auto sh = begin("in-scope");
        shaderdump::Scope stage(SHADERDUMP_OPEN_STAGE(sh, "link"));
        throw 5;
    } catch (int number) {
        printf("%d\n", number);
    }
    compile("fine", [] {});
    begin("returned");
}

void record() {
    auto sh = begin("record");
    Module module;
    bool progress = false;
    try {
        shaderdump::Scope stage(SHADERDUMP_OPEN_STAGE(sh, "simd32"));
        SHADERDUMP_PASS_V(sh, &streamed, "ra", &module, throw std::length_error("out of registers"));
    } catch (const std::length_error &) {
        SHADERDUMP_RECOVER(sh);
    }
    SHADERDUMP_PASS(sh, &streamed, "quiet", &module, progress, !push(module, 2));
    push(module, 3);
    SHADERDUMP_PASS(sh, &streamed, "last", &module, progress, push(module, 4));
    EXPECT(progress);
    sh.finish();

    sh = begin("freed");
    auto *owned = new Module;
    const auto give_up = [&] {
        delete owned;
        SHADERDUMP_FAIL(sh, "no");
        throw std::runtime_error("no");
    };
    try {
        SHADERDUMP_PASS_V(sh, &streamed, "ra", owned, give_up());
    } catch (const std::runtime_error &) {
    }
}

void cancelled() {
    pthread_t thread;
    const auto work = [](void *) -> void * {
        compile("cancelled", [] { pthread_exit(nullptr); });
        abort();
    };
    EXPECT(!pthread_create(&thread, nullptr, work, nullptr) && !pthread_join(thread, nullptr));
}

} // namespace

int main(int argc, char **argv) {
    SCENE(printers); SCENE(exceptions); SCENE(record); SCENE(cancelled);
    return 2;
}
