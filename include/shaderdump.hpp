// shaderdump for C++17. It adds scoped guards and typed printers to the macros of shaderdump.h.
//
// In a file that includes this header, an exception that leaves the body of a pass or stage fails
// the shader. Its message and the IR are saved, and the exception is then rethrown unchanged.
#ifndef SHADERDUMP_HPP
#define SHADERDUMP_HPP

#include "shaderdump.h"

#include <exception>
#include <iterator>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define SHADERDUMP_EXCEPTIONS_ 1
#else
#define SHADERDUMP_EXCEPTIONS_ 0
#endif

namespace shaderdump {
// The two namespaces let one program link files that were built with and without NDEBUG.
#if SHADERDUMP_ENABLED
inline namespace live {
#else
inline namespace stripped {
#endif

/// Owns a handle from SHADERDUMP_BEGIN or SHADERDUMP_PART, and can be passed to every macro in
/// place of that handle. A shader that is destroyed before `finish` counts as failed, so an early
/// return still saves the input.
class Shader {
public:
    Shader() noexcept = default;
    explicit Shader(shaderdump_shader *handle) noexcept : handle_(handle) {}
    Shader(Shader &&other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    Shader &operator=(Shader &&other) noexcept {
        Shader taken(std::move(other));
        std::swap(handle_, taken.handle_);
        return *this;
    }
    ~Shader() { SHADERDUMP_DROP(handle_); }

    operator shaderdump_shader *() const noexcept { return SHADERDUMP_KEPT_(handle_); }

    /// SHADERDUMP_FINISH calls this.
    void finish() noexcept {
        SHADERDUMP_FINISH(handle_);
        handle_ = nullptr;
    }

private:
    shaderdump_shader *handle_ = nullptr;
};

/// The result of SHADERDUMP_OPEN_PASS and SHADERDUMP_OPEN_OPT_PASS. It is a type of its own so that
/// `Scope` can refuse it.
struct OpenPass {
    shaderdump_step step;
    operator shaderdump_step() const noexcept { return step; }
};

/// A guard that ends a step from SHADERDUMP_OPEN_STAGE or SHADERDUMP_ENTER when it goes out of
/// scope.
class Scope {
public:
    [[nodiscard]] explicit Scope(shaderdump_step step) noexcept : step_(step) {
        if (SHADERDUMP_ENABLED && SHADERDUMP_RARELY_(step != SHADERDUMP_NO_STEP)) {
            exceptions_ = std::uncaught_exceptions();
            SHADERDUMP_NAME(guard)(step);
        }
    }
    /// A guard can neither skip a pass nor print its IR. For a pass of several statements, call a
    /// lambda as the body of SHADERDUMP_OPT_PASS.
    explicit Scope(OpenPass) = delete;
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope() {
        SHADERDUMP_CLOSE_(step_, nullptr,
                          std::uncaught_exceptions() > exceptions_ ? SHADERDUMP_LEFT : SHADERDUMP_DONE);
    }

private:
    shaderdump_step step_;
    int exceptions_ = 0;
};

namespace detail {

#if SHADERDUMP_EXCEPTIONS_
/// Returns the exception's message, followed by those of the exceptions nested in it.
inline std::string describe(const std::exception_ptr &thrown) {
    try {
        // `thrown` is null while a cancelled thread unwinds.
        if (thrown) std::rethrow_exception(thrown);
    } catch (const std::exception &error) {
        try {
            std::rethrow_if_nested(error);
        } catch (...) {
            return error.what() + (": " + describe(std::current_exception()));
        }
        return error.what();
    } catch (const std::string &text) {
        return text;
    } catch (const char *text) {
        if (text) return text;
    } catch (...) {
    }
    return "an exception that is not a std::exception";
}

/// Calls `use` with the message of the exception that is being handled, or with a fixed text if
/// memory has run out.
template <class Use> void with_message(Use use) noexcept {
    try {
        use(describe(std::current_exception()).c_str());
    } catch (...) {
        use("an exception, with no memory left for its message");
    }
}

inline void close_by_exception(shaderdump_step step, const void *ir, const char *file,
                               unsigned line) noexcept {
    with_message([&](const char *error) { SHADERDUMP_NAME(close_failed)(step, ir, file, line, error); });
}
#endif

/// Runs `call`, and passes the message of any exception to `failed`. No exception may unwind into
/// the library.
template <class Call, class Failed> void guarded(Call call, [[maybe_unused]] Failed failed) noexcept {
#if SHADERDUMP_EXCEPTIONS_
    try {
        call();
    } catch (...) {
        with_message(failed);
    }
#else
    call();
#endif
}

template <class Printed> void write(shaderdump_writer *out, const Printed &printed) {
    if constexpr (std::is_convertible_v<const Printed &, std::string_view>) {
        const std::string_view text = printed;
        SHADERDUMP_NAME(write)(out, text.data(), text.size());
    } else {
        SHADERDUMP_NAME(write)(out, std::data(printed), std::size(printed) * sizeof *std::data(printed));
    }
}

struct NoVerifier {};

} // namespace detail

/// The base class of all printers of `Ir`. Use it for a parameter or a member that points to a
/// printer.
template <class Ir> struct PrinterOf : shaderdump_printer {};

/// A printer from `text_printer` or `binary_printer`. Pass its address to the macros.
template <class Ir, class Print, class Verify> class Printer : public PrinterOf<Ir> {
public:
    Printer(bool as_text, const char *files, Print prints, Verify verifies)
        : PrinterOf<Ir>(), print_(std::move(prints)), verify_(std::move(verifies)) {
        if constexpr (SHADERDUMP_ENABLED) {
            this->size = sizeof(shaderdump_printer);
            this->extension = files;
            this->print = call_print;
            this->context = this;
            this->is_text = as_text;
            if constexpr (!std::is_same_v<Verify, detail::NoVerifier>) this->verify = call_verify;
        }
    }
    // A printer cannot be copied, because its `context` holds its own address.
    Printer(const Printer &) = delete;
    Printer &operator=(const Printer &) = delete;

private:
    static const Printer &self(shaderdump_writer *out) {
        return *static_cast<const Printer *>(SHADERDUMP_NAME(context)(out));
    }

    static void call_print(const void *lent, shaderdump_writer *out) noexcept {
        const Ir &ir = *static_cast<const Ir *>(lent);
        const auto call = [&] {
            if constexpr (std::is_invocable_v<const Print &, const Ir &, std::ostream &>) {
                std::ostringstream stream;
                self(out).print_(ir, stream);
                detail::write(out, stream.str());
            } else {
                detail::write(out, self(out).print_(ir));
            }
        };
        detail::guarded(call, [&](const char *cause) { SHADERDUMP_NAME(cannot_print)(out, cause); });
    }

    static bool call_verify(const void *lent, shaderdump_writer *why) noexcept {
        bool is_valid = false;
        const auto call = [&] {
            const std::string error = self(why).verify_(*static_cast<const Ir *>(lent));
            detail::write(why, error);
            is_valid = error.empty();
        };
        detail::guarded(call, [&](const char *error) { detail::write(why, error); });
        return is_valid;
    }

    Print print_;
    Verify verify_;
};

/// Makes a printer of text. `print` takes a `const Ir &`, and either returns a string or writes to
/// a `std::ostream &` that is its second parameter. `verify` takes a `const Ir &`, and returns an
/// error message, or an empty string for a valid IR. If `print` throws, a note is written in place
/// of the IR. If `verify` throws, the IR counts as invalid.
template <class Ir, class Print, class Verify = detail::NoVerifier>
Printer<Ir, Print, Verify> text_printer(const char *extension, Print print, Verify verify = {}) {
    return {true, extension, std::move(print), std::move(verify)};
}

/// Like `text_printer`, but `print` may return any contiguous container, such as a vector of SPIR-V
/// words.
template <class Ir, class Print, class Verify = detail::NoVerifier>
Printer<Ir, Print, Verify> binary_printer(const char *extension, Print print, Verify verify = {}) {
    return {false, extension, std::move(print), std::move(verify)};
}

namespace detail {

/// Converts `given` to a pointer to the printer's `Ir`. A pointer to a derived class is adjusted,
/// and a pointer to an unrelated type does not compile.
template <class Ir, class Given> const void *lend(const PrinterOf<Ir> *, const Given &given) noexcept {
    const Ir *ir = given;
    return ir;
}

template <class Plain, std::enable_if_t<std::is_convertible_v<const shaderdump_printer *, const Plain *>, int> = 0>
const void *lend(const Plain *, const void *ir) noexcept {
    return ir;
}

inline void finish(shaderdump_shader *handle) noexcept { SHADERDUMP_NAME(finish)(handle); }
inline void finish(Shader &owner) noexcept { owner.finish(); }
void finish(const Shader &owner) = delete;

} // namespace detail
} // inline namespace
} // namespace shaderdump

#undef SHADERDUMP_FINISH
#define SHADERDUMP_FINISH(sh) SHADERDUMP_DO_(sh, ::shaderdump::detail::finish(sh))

#undef SHADERDUMP_IR_
#define SHADERDUMP_IR_(printer, ir) ::shaderdump::detail::lend(printer, ir)

#undef SHADERDUMP_AS_PASS_
#define SHADERDUMP_AS_PASS_(step) (::shaderdump::OpenPass{step})

#if SHADERDUMP_EXCEPTIONS_
#undef SHADERDUMP_TRY_
#undef SHADERDUMP_CATCH_
#define SHADERDUMP_TRY_ try
#define SHADERDUMP_CATCH_(step, ir)                                              \
    catch (...) {                                                                \
        ::shaderdump::detail::close_by_exception(step, ir, __FILE__, __LINE__);  \
        throw;                                                                   \
    }
#endif

#endif
