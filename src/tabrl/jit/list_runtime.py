"""Cheaper lists for users' code, as LLVM functions that take the place of those in Numba's runtime (NRT).

Numba makes two allocations for a list, another whenever it grows, and counts references atomically, all behind calls
that the optimiser cannot see through. That is most of a step whose state is a list. Here a list is one block with room
to grow, and the optimiser can remove the block and its counts. The counts need not be atomic, since only integers enter
or leave a `CFunction`, so no other thread can see what it allocates.
"""

from collections.abc import Iterable

# With any of these, a list may reach Numba's own runtime, which cannot read ours: sets use the first two, and a
# recursive function calls machine code that was made without us.
_INCOMPATIBLE = "NRT_MemInfo_varsize_alloc", "NRT_MemInfo_varsize_free", ".numba.unresolved"

LLVM = """
; NRT's header: the count, the destructor, its argument, the data and its size. Our data follows it, until it outgrows.
%header = type { i64, ptr, ptr, ptr, i64, ptr }
@tabrl_list = internal global i8 0  ; its address, in place of a destructor, marks a header as ours

declare noalias ptr @malloc(i64)
declare void @free(ptr)
declare void @NRT_MemInfo_call_dtor(ptr)
declare i64 @llvm.umax.i64(i64, i64)
declare i64 @llvm.uadd.sat.i64(i64, i64)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

define ptr @NRT_MemInfo_new_varsize_dtor(i64 %size, ptr %release_items) alwaysinline {
  %room = call i64 @llvm.umax.i64(i64 %size, i64 208)  ; 24 numbers, after the list's two lengths
  %bytes = call i64 @llvm.uadd.sat.i64(i64 %room, i64 48)
  %block = call ptr @malloc(i64 %bytes)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %done, label %fill
fill:
  %mark_at = getelementptr %header, ptr %block, i64 0, i32 1
  %release_at = getelementptr %header, ptr %block, i64 0, i32 2
  %data_at = getelementptr %header, ptr %block, i64 0, i32 3
  %room_at = getelementptr %header, ptr %block, i64 0, i32 4
  %outgrown_at = getelementptr %header, ptr %block, i64 0, i32 5
  %data = getelementptr %header, ptr %block, i64 1
  store i64 1, ptr %block
  store ptr @tabrl_list, ptr %mark_at
  store ptr %release_items, ptr %release_at
  store ptr %data, ptr %data_at
  store i64 %room, ptr %room_at
  store ptr null, ptr %outgrown_at
  br label %done
done:
  ret ptr %block
}

define ptr @NRT_MemInfo_varsize_realloc(ptr %block, i64 %size) alwaysinline {
  %data_at = getelementptr %header, ptr %block, i64 0, i32 3
  %room_at = getelementptr %header, ptr %block, i64 0, i32 4
  %outgrown_at = getelementptr %header, ptr %block, i64 0, i32 5
  %data = load ptr, ptr %data_at
  %room = load i64, ptr %room_at
  %fits = icmp ule i64 %size, %room
  br i1 %fits, label %done, label %grow
grow:
  %larger = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %larger, null
  br i1 %failed, label %done, label %move
move:
  call void @llvm.memcpy.p0.p0.i64(ptr %larger, ptr %data, i64 %room, i1 false)
  %outgrown = load ptr, ptr %outgrown_at
  call void @free(ptr %outgrown)
  store ptr %larger, ptr %data_at
  store i64 %size, ptr %room_at
  store ptr %larger, ptr %outgrown_at
  br label %done
done:
  %result = phi ptr [ %data, %0 ], [ null, %grow ], [ %larger, %move ]
  ret ptr %result
}

define void @NRT_incref(ptr %block) alwaysinline {
  %is_constant = icmp eq ptr %block, null
  br i1 %is_constant, label %done, label %count
count:
  %before = load i64, ptr %block
  %after = add i64 %before, 1
  store i64 %after, ptr %block
  br label %done
done:
  ret void
}

define void @NRT_decref(ptr %block) alwaysinline {
  %is_constant = icmp eq ptr %block, null
  br i1 %is_constant, label %done, label %count
count:
  %before = load i64, ptr %block
  %after = sub i64 %before, 1
  store i64 %after, ptr %block
  %is_unused = icmp eq i64 %after, 0
  br i1 %is_unused, label %release, label %done
release:
  call void @tabrl_release(ptr %block)
  br label %done
done:
  ret void
}

define internal void @tabrl_release(ptr %block) alwaysinline {
  %mark_at = getelementptr %header, ptr %block, i64 0, i32 1
  %mark = load ptr, ptr %mark_at
  %is_ours = icmp eq ptr %mark, @tabrl_list
  br i1 %is_ours, label %ours, label %numbas
numbas:
  call void @NRT_MemInfo_call_dtor(ptr %block)
  ret void
ours:
  %release_at = getelementptr %header, ptr %block, i64 0, i32 2
  %data_at = getelementptr %header, ptr %block, i64 0, i32 3
  %outgrown_at = getelementptr %header, ptr %block, i64 0, i32 5
  %release_items = load ptr, ptr %release_at
  %data = load ptr, ptr %data_at
  call void %release_items(ptr %data)
  %outgrown = load ptr, ptr %outgrown_at
  %has_grown = icmp ne ptr %outgrown, null
  br i1 %has_grown, label %grown, label %done
grown:
  call void @free(ptr %outgrown)
  br label %done
done:
  call void @free(ptr %block)
  ret void
}
"""


def suits(symbols: Iterable[str]) -> bool:
    """Whether code with these symbols makes lists, and can use ours."""
    names = list(symbols)
    return "NRT_MemInfo_new_varsize_dtor" in names and not any(name.startswith(_INCOMPATIBLE) for name in names)
