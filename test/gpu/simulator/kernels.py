"""Makes host code of a module's NVVM-level LLVM IR: each access is checked, and each intrinsic is a call."""

import functools
import re

import llvmlite.binding as llvm

from oarlock.runtime.linking import linker

POINTER = r"ptr(?: addrspace\([13]\))?"
HALVES, FLOATS = ("{ " + ", ".join([register] * 8) + " }" for register in ("<2 x half>", "float"))
DECLARATIONS = """
declare i32 @oar_thread_number()
declare i32 @oar_block_number()
declare void @oar_wait(i64)
declare i32 @oar_butterfly(i64, i32, i32, i32, i32)
declare ptr @oar_access(ptr, i64, i64, i64)
declare ptr @oar_offer()
declare ptr @oar_result()
declare ptr @oar_load_fragment(i64, i64, i64, ptr, i32)
declare ptr @oar_multiply_fragments(i64, i64, i64)
declare void @oar_store_fragment(i64, ptr, i32)
"""


def _size(type_):
    count, element = re.fullmatch(r"(?:<(\d+) x )?(\w+)>?", type_).groups()
    return int(count or 1) * ({"half": 2, "float": 4, "double": 8}.get(element) or int(element[1:]) // 8)


def _checked(number, pointer, type_, alignment, is_store):
    return (
        f"%at{number} = call ptr @oar_access({pointer}, i64 {_size(type_)}, i64 {alignment}, i64 {is_store})"
    )


def _spilled(number, place, values):
    lines = [f"%at{number} = call ptr @{place}()"]
    for k, value in enumerate(values):
        lines += [
            f"%at{number}.{k} = getelementptr i32, ptr %at{number}, i64 {k}",
            f"store {value}, ptr %at{number}.{k}",
        ]
    return lines


def _rewritten(number, line):
    if found := re.fullmatch(rf"(%\w+ = load) (.+?), ({POINTER} .+), align (\d+)", line):
        return [
            _checked(number, found[3], found[2], found[4], 0),
            f"{found[1]} {found[2]}, ptr %at{number}, align 1",
        ]
    if found := re.fullmatch(rf"store ((<\d+ x \w+>|\w+) .+?), ({POINTER} .+), align (\d+)", line):
        return [
            _checked(number, found[3], found[2], found[4], 1),
            f"store {found[1]}, ptr %at{number}, align 1",
        ]
    if found := re.fullmatch(rf"(%\w+ = atomicrmw \w+) ({POINTER} .+), ((\w+) \S+) .*, align (\d+)", line):
        return [
            _checked(number, found[2], found[4], found[5], 1),
            f"{found[1]} ptr %at{number}, {found[3]} monotonic",
        ]
    assert not re.search(r"^(%\w+ = )?(load|store|atomicrmw|cmpxchg|alloca) |llvm\.m(em|asked)", line), line
    if not (found := re.fullmatch(r"(%\w+ = )?call .*?@llvm\.nvvm\.([\w.]+)\((.*)\)", line)):
        return [line.replace("@__nv_", "@")]
    result, name, arguments = found.groups()
    match name.split("."):
        case ["read", "ptx", "sreg", "tid" | "ctaid" as register, "x"]:
            return [f"{result}call i32 @oar_{'thread' if register == 'tid' else 'block'}_number()"]
        case ["barrier", "cta", "sync", "aligned", "all"]:
            return [f"call void @oar_wait(i64 {2 * number + 1})"]
        case ["shfl", "sync", "bfly", "i32"]:
            return [f"{result}call i32 @oar_butterfly(i64 {number}, {arguments})"]
        case ["wmma", "m16n16k16", "load", role, order, "stride", "f16", _]:
            flags = f"i64 {int(role == 'b')}, i64 {int(order == 'col')}"
            call = f"%at{number} = call ptr @oar_load_fragment(i64 {number}, {flags}, {arguments})"
            return [call, f"{result}load {HALVES}, ptr %at{number}"]
        case ["wmma", "m16n16k16", "mma", a, b, "f32", "f32"]:
            flags = f"i64 {int(a == 'col')}, i64 {int(b == 'col')}"
            call = f"%sums{number} = call ptr @oar_multiply_fragments(i64 {number}, {flags})"
            return [
                *_spilled(number, "oar_offer", arguments.split(", ")),
                call,
                f"{result}load {FLOATS}, ptr %sums{number}",
            ]
        case ["wmma", "m16n16k16", "store", "d", "row", "stride", "f32", _]:
            place, *sums, stride = arguments.split(", ")
            return [
                *_spilled(number, "oar_result", sums),
                f"call void @oar_store_fragment(i64 {number}, {place}, {stride})",
            ]
    raise NotImplementedError(f"the simulator has no llvm.nvvm.{name}")


def _entry(name, parameters):
    """The kernel as a function of the packed words of its arguments."""
    types = [parameter.split()[0] for parameter in parameters.split(", ")]
    loads = "".join(
        f"%p{k} = getelementptr i64, ptr %words, i64 {k}\n%v{k} = load {type_}, ptr %p{k}\n"
        for k, type_ in enumerate(types)
    )
    arguments = ", ".join(f"{type_} %v{k}" for k, type_ in enumerate(types))
    return f"define void @run_{name}(ptr %words) {{\n{loads}call void @{name}({arguments})\nret void\n}}"


@functools.cache
def _machine():
    target = llvm.Target.from_triple(llvm.get_process_triple())
    features = llvm.get_host_cpu_features().flatten()
    return target.create_target_machine(
        llvm.get_host_cpu_name(), features, opt=0, reloc="pic", codemodel="small"
    )


def link(text, machine, shared_address):
    """`shared_address` gives each shared array a device address, from its size."""
    for definition, name, size in re.findall(
        r"^((@\w+) = internal addrspace\(3\) global \[(\d+) x i8\].*)$", text, re.M
    ):
        address = f"inttoptr (i64 {shared_address(int(size))} to ptr addrspace(3))"
        text = re.sub(rf"{name}\b", address, text.replace(definition, ""))
    kernels = re.findall(r"define ptx_kernel void @(\w+)\((.*?)\)", text)
    lines = [line.strip().replace("ptx_kernel ", "") for line in text.splitlines()]
    lines = [new for number, line in enumerate(lines, 1) for new in _rewritten(number, line)]
    module = llvm.parse_assembly(
        "\n".join([*lines, DECLARATIONS, *(_entry(*x) for x in kernels)]), llvm.create_context()
    )
    return linker.link(_machine().emit_object(module), [f"run_{name}" for name, _ in kernels], [machine])
