// The classes of shaderdump.hpp. Whatever only they use has "marker" in its name.
#include <shaderdump.hpp>

static volatile int result;

static void work() { result = result + 36; }

int main() {
#ifdef PLAIN
    work();
#else
    const int marker_ir = 0;
    const auto printer = shaderdump::text_printer<int>(
        "marker", [&](const int &ir, std::ostream &out) { out << "marker" << ir + marker_ir; },
        [](const int &) { return "marker"; });
    shaderdump::Shader sh(SHADERDUMP_BEGIN("marker", "marker", "", 0));
    {
        shaderdump::Scope stage(SHADERDUMP_OPEN_STAGE(sh, "marker"));
        SHADERDUMP_PASS_V(sh, &printer, "marker", &marker_ir, work());
    }
    sh.finish();
#endif
    printf("%d 1\n", result);
}
