/* Hooks PyTorch's dispatcher. This is the bridge's only translation unit, because PyTorch's headers take most
 * of the time to compile, and that happens on the user's machine.
 *
 * ATen's ops are hooked at the CUDA key, so CPU, meta and fake tensors never meet the bridge. A library that
 * loads later defines each op before it registers the kernel, which would displace a hook at that key, so its
 * ops are hooked at BackendSelect, the last key before the backend's. */
#include <unordered_map>

#include "intercept/torch/hook.hpp"
#include "intercept/torch/pinned_zeros.hpp"

namespace wt
{
struct EntryAccess;
}

/* A listener is called with the dispatcher's lock held, so Dispatcher::registerImpl would deadlock, and no
 * later moment is sure to come before the op's first call. Holding that lock, it may change the op's entry
 * directly. OperatorHandle shows its entry to this template alone. */
template <>
class c10::TypedOperatorHandle<wt::EntryAccess>
{
  public:
    static c10::impl::OperatorEntry &entry(const c10::OperatorHandle &op)
    {
        return op.operatorDef_->op;
    }
};

namespace wt
{
namespace
{

using c10::DispatchKey;
using Access = c10::TypedOperatorHandle<EntryAccess>;

/* The dispatcher warns when one kernel displaces another. */
struct NoWarnings : c10::WarningHandler {
    void process(const c10::Warning &) override
    {
    }
};

/* What such an op launches comes from other ops or from Triton, and the core sees both. */
bool defined_in_python(const c10::OperatorHandle &op)
{
    const std::string &place = op.debug(); /* "registered at FILE:LINE"; FILE may be like "<string>". */
    return place.find(".py:") != std::string::npos || place.find(">:") != std::string::npos;
}

/* The core carries out collectives itself. */
bool is_collective(const c10::OperatorHandle &op)
{
    const std::string &name = op.operator_name().name;
    return name.starts_with("c10d::") || name.starts_with("_c10d_functional");
}

bool takes_tensors(const c10::OperatorHandle &op)
{
    return !Access::entry(op).dispatchKeyExtractor().dispatchArgIndicesReverse().is_entirely_unset();
}

class Installer final : public c10::OpRegistrationListener
{
  public:
    /* True while the dispatcher lists the ops that it already has, whose kernels are all registered. */
    static inline std::atomic<bool> catching_up = true;

    void onOperatorRegistered(const c10::OperatorHandle &op) override
    {
        const bool on_cuda = op.hasKernelForDispatchKey(DispatchKey::CUDA);
        if (catching_up && op.operator_name().name.starts_with("aten::")) {
            if (op.operator_name() == c10::OperatorName("aten::zero_", ""))
                displace(op, DispatchKey::CPU,
                         c10::KernelFunction::makeFromUnboxedFunction(TORCH_FN(zero_on_cpu)));
            /* copy_ is the one op that launches kernels from an implementation shared by all backends. */
            if ((on_cuda && !launches_nothing(op)) ||
                op.operator_name() == c10::OperatorName("aten::copy_", ""))
                install(
                    op, DispatchKey::CUDA,
                    std::make_unique<Hook>(make_rule(op, aten_family(op)),
                                           Access::entry(op).lookup(c10::DispatchKeySet(DispatchKey::CUDA))));
        } else if ((on_cuda || !catching_up) && takes_tensors(op) && !defined_in_python(op) &&
                   !is_collective(op) && !op.hasKernelForDispatchKey(DispatchKey::BackendSelect)) {
            install(op, DispatchKey::BackendSelect, std::make_unique<Hook>(make_rule(op, Family::CUSTOM)));
        }
    }

    void onOperatorDeregistered(const c10::OperatorHandle &op) override
    {
        const auto found = installed.find(op);
        if (found == installed.end())
            return;
        Access::entry(op).deregisterKernel_(c10::Dispatcher::singleton(), found->second.key,
                                            found->second.kernel);
        installed.erase(found);
    }

  private:
    struct Installed {
        DispatchKey key;
        c10::impl::OperatorEntry::AnnotatedKernelContainerIterator kernel;
    };

    std::unordered_map<c10::OperatorHandle, Installed> installed;

    static c10::impl::OperatorEntry::AnnotatedKernelContainerIterator
    displace(const c10::OperatorHandle &op, DispatchKey key, c10::KernelFunction kernel)
    {
        NoWarnings handler;
        const c10::WarningUtils::WarningHandlerGuard quiet(&handler);
        return Access::entry(op).registerKernel(c10::Dispatcher::singleton(), key, std::move(kernel),
                                                std::nullopt, nullptr, "registered by warptime");
    }

    void install(const c10::OperatorHandle &op, DispatchKey key, std::unique_ptr<Hook> hook)
    {
        installed.emplace(
            op,
            Installed{key, displace(op, key, c10::KernelFunction::makeFromBoxedFunctor(std::move(hook)))});
    }
};

} // namespace
} // namespace wt

/* Call it once. Returns NULL, or why it failed. */
extern "C" [[gnu::visibility("default")]] const char *wt_bridge_install()
{
    try {
        /* The handle is never destroyed, so the listener stays for as long as the dispatcher does. */
        [[maybe_unused]] static const auto *const listening = new c10::RegistrationHandleRAII(
            c10::Dispatcher::singleton().addRegistrationListener(std::make_unique<wt::Installer>()));
        wt::Installer::catching_up = false;
        return nullptr;
    } catch (const std::exception &error) {
        return strdup(error.what());
    }
}
