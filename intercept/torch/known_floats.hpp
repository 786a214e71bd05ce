/* Which small float tensors hold true values. All other floats on the device are stale memory.
 *
 * One range of bytes is kept per storage. A weak reference stops a new storage from taking a dead one's
 * address, so a block that the allocator hands out again starts as unknown. */
#ifndef WT_INTERCEPT_TORCH_KNOWN_FLOATS_HPP
#define WT_INTERCEPT_TORCH_KNOWN_FLOATS_HPP

#include <mutex>
#include <unordered_map>

#include "intercept/torch/call.hpp"

namespace wt
{

class KnownFloats
{
  public:
    /* Never destroyed: ops may still run while the process exits. */
    static KnownFloats &get()
    {
        static auto *const instance = new KnownFloats;
        return *instance;
    }

    /* A graph may be replayed after its inputs have become stale, so it trusts only what graphs computed. */
    bool contains(const Tensor &tensor, Call &reader)
    {
        std::unique_lock lock(mutex);
        const auto found = entries.find(storage_of(tensor));
        if (found == entries.end() || !found->second.range.covers(range_of(tensor)))
            return false;
        const bool captured = found->second.captured;
        lock.unlock();
        return captured || !reader.queue().capturing();
    }

    void add(const Tensor &tensor, bool captured)
    {
        if (!tensor.is_non_overlapping_and_dense())
            return;
        Range range = range_of(tensor);
        const std::lock_guard lock(mutex);
        drop_dead_entries();
        const auto found = entries.find(storage_of(tensor));
        if (found != entries.end() && found->second.captured == captured &&
            found->second.range.touches(range))
            range = {std::min(range.begin, found->second.range.begin),
                     std::max(range.end, found->second.range.end)};
        entries.insert_or_assign(storage_of(tensor),
                                 Entry{tensor.storage().getWeakStorageImpl(), range, captured});
    }

    void remove(const Tensor &tensor)
    {
        const std::lock_guard lock(mutex);
        entries.erase(storage_of(tensor));
    }

  private:
    struct Range {
        int64_t begin, end;

        bool covers(Range other) const
        {
            return begin <= other.begin && other.end <= end;
        }

        bool touches(Range other) const
        {
            return begin <= other.end && other.begin <= end;
        }
    };

    struct Entry {
        c10::weak_intrusive_ptr<c10::StorageImpl> storage;
        Range range;
        bool captured;
    };

    static constexpr size_t SWEEP_INTERVAL = 256;

    std::mutex mutex;
    std::unordered_map<const c10::StorageImpl *, Entry> entries;
    size_t sweep_at = SWEEP_INTERVAL;

    static const c10::StorageImpl *storage_of(const Tensor &tensor)
    {
        return tensor.storage().unsafeGetStorageImpl();
    }

    static Range range_of(const Tensor &tensor)
    {
        const int64_t begin = tensor.storage_offset() * tensor.element_size();
        return {begin, begin + span_bytes(tensor)};
    }

    void drop_dead_entries()
    {
        if (entries.size() < sweep_at)
            return;
        std::erase_if(entries, [](const auto &entry) { return entry.second.storage.expired(); });
        sweep_at = 2 * entries.size() + SWEEP_INTERVAL;
    }
};

/* Whether an input of `call` holds true values. */
inline bool is_known(const Tensor &tensor, Call &call)
{
    if (is_integer(tensor) || tensor.numel() == 0)
        return true;
    return within_limit(tensor) && (!tensor.is_cuda() || KnownFloats::get().contains(tensor, call));
}

inline bool inputs_are_known(Call &call)
{
    return std::all_of(call.reads.begin(), call.reads.end(),
                       [&](const Tensor *tensor) { return is_known(*tensor, call); });
}

inline void mark_float_outputs(Call &call, bool known)
{
    for (const Tensor *tensor : call.outputs) {
        if (is_integer(*tensor) || !tensor->is_cuda())
            continue;
        if (known)
            KnownFloats::get().add(*tensor, call.queue().capturing());
        else
            KnownFloats::get().remove(*tensor);
    }
}

} // namespace wt

#endif
