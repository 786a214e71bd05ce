/* Kinds and sizes of tensors, and CPU views of device memory. A device pointer is a host pointer. */
#ifndef WT_INTERCEPT_TORCH_TENSORS_HPP
#define WT_INTERCEPT_TORCH_TENSORS_HPP

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <cstring>

namespace wt
{

using at::Tensor;
using c10::IValue;
using Tensors = c10::SmallVector<const Tensor *, 8>;

/* Computing a tensor commits host memory for it. Tensors of bytes get less, as they are mostly quantised
 * weights and caches. */
constexpr int64_t MAX_INTEGER_BYTES = 64 << 20;
constexpr int64_t MAX_BYTE_TENSOR_BYTES = 4 << 20;
constexpr int64_t MAX_FLOAT_ELEMENTS = 16384;

/* The core performs copies up to this size itself, and only times larger ones. */
constexpr int64_t CORE_COPY_BYTES = 4 << 20;

template <class Visit>
void each_tensor(const IValue &value, Visit &&visit)
{
    if (value.isTensor()) {
        if (value.toTensor().defined())
            visit(value.toTensor());
    } else if (value.isList()) {
        for (const IValue &item : value.toListRef())
            if (item.isTensor() && item.toTensor().defined())
                visit(item.toTensor());
    }
}

/* `value`, with each of its tensors replaced. */
template <class Replace>
IValue map_tensors(const IValue &value, Replace &&replace)
{
    if (value.isTensor())
        return value.toTensor().defined() ? IValue(replace(value.toTensor())) : value;
    if (!value.isList())
        return value;
    c10::impl::GenericList list(value.toList().elementType());
    for (const IValue &item : value.toListRef())
        list.push_back(map_tensors(item, replace));
    return list;
}

/* False for fake, sparse, nested and quantised tensors: they are not one strided block of memory. */
inline bool is_plain(const Tensor &tensor)
{
    const c10::TensorImpl &impl = *tensor.unsafeGetTensorImpl();
    return impl.key_set().has(c10::DispatchKey::Dense) && !impl.has_symbolic_sizes_strides() &&
           impl.has_storage() && impl.unsafe_storage().device_type() != c10::kMeta;
}

inline bool is_integer(const Tensor &tensor)
{
    return c10::isIntegralType(tensor.scalar_type(), /*includeBool=*/true);
}

inline int64_t byte_count(const Tensor &tensor)
{
    return tensor.numel() * tensor.element_size();
}

inline bool holds_bytes(const Tensor &tensor)
{
    return tensor.element_size() == 1 && tensor.scalar_type() != at::kBool;
}

/* Whether the bridge would compute a tensor of this type and size. The CPU has few kernels for 8-bit floats.
 */
inline bool within_limit(const Tensor &tensor)
{
    if (!is_integer(tensor))
        return tensor.numel() <= MAX_FLOAT_ELEMENTS && !holds_bytes(tensor);
    return byte_count(tensor) <= (holds_bytes(tensor) ? MAX_BYTE_TENSOR_BYTES : MAX_INTEGER_BYTES);
}

/* From the first byte of the first element to the end of the last. */
inline int64_t span_bytes(const Tensor &tensor)
{
    if (tensor.numel() == 0)
        return 0;
    int64_t last = 0;
    for (int64_t dim = 0; dim < tensor.dim(); dim++)
        last += (tensor.sizes()[dim] - 1) * tensor.strides()[dim];
    return (last + 1) * tensor.element_size();
}

/* Unlike data_ptr(), this does not make a copy-on-write tensor copy itself. */
inline void *address(const Tensor &tensor)
{
    return const_cast<void *>(tensor.const_data_ptr());
}

/* A CPU tensor over the same memory. Like a kernel's pointer, it does not keep the memory alive. */
inline Tensor alias(const Tensor &tensor)
{
    c10::Storage storage(c10::Storage::use_byte_size_t(), span_bytes(tensor),
                         c10::DataPtr(address(tensor), c10::kCPU));
    auto view = at::detail::make_tensor<c10::TensorImpl>(
        std::move(storage), c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
    view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides());
    if (tensor.is_conj() || tensor.is_neg()) {
        view._set_conj(tensor.is_conj());
        view._set_neg(tensor.is_neg());
    }
    return view;
}

inline Tensor new_cpu_tensor(c10::IntArrayRef sizes, c10::ScalarType type)
{
    return at::detail::empty_cpu(sizes, type);
}

/* A CPU tensor as it is now. A Python number stays one, since that decides the type of a result. */
inline Tensor snapshot(const Tensor &tensor)
{
    Tensor copy = new_cpu_tensor(tensor.sizes(), tensor.scalar_type()).copy_(alias(tensor));
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number())
        copy.unsafeGetTensorImpl()->set_wrapped_number(true);
    return copy;
}

/* Whether a copy between the two is one run of bytes. */
inline bool same_flat_layout(const Tensor &a, const Tensor &b)
{
    return a.dtype() == b.dtype() && a.sizes() == b.sizes() && a.is_contiguous() && b.is_contiguous() &&
           a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

inline void store(const Tensor &to, const Tensor &from)
{
    if (!same_flat_layout(to, from))
        to.copy_(from);
    else if (to.numel() > 0)
        std::memmove(address(to), address(from), byte_count(to));
}

} // namespace wt

#endif
