//! Decodes instructions, and carries out the few kinds that a breakpoint may replace.
//!
//! Putting an instruction back and stepping over it would let other threads slip past. So a breakpoint goes only where
//! the tracer can do the instruction's work itself: it changes no flag, and touches no memory but the thread's stack
//! and a table of functions. Every jump and call is of this kind, so there is one in each straight run of code.

use iced_x86::{ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};

use crate::elf::Elf;
use crate::tracee::{Memory, RSP, Registers};

pub const INT3: u8 = 0xCC;

pub fn instructions(elf: &Elf, start: u64) -> impl Iterator<Item = Instruction> {
    decode(elf.bytes(start), start)
}

pub fn decode(code: &[u8], address: u64) -> impl Iterator<Item = Instruction> {
    Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().take_while(|it| !it.is_invalid())
}

pub fn can_emulate(it: &Instruction) -> bool {
    let whole = |operand| it.op_kind(operand) == OpKind::Register && is_whole(it.op_register(operand));
    let plain = it.segment_prefix() == Register::None;
    let in_memory_at = |operand, bases: &[Register]| {
        it.op_kind(operand) == OpKind::Memory && plain && bases.contains(&it.memory_base())
    };
    match it.mnemonic() {
        Mnemonic::Nop | Mnemonic::Endbr64 => true,
        Mnemonic::Lea => whole(0) && !it.memory_base().is_gpr32() && !it.memory_index().is_gpr32(),
        Mnemonic::Mov => {
            let constant = matches!(it.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64);
            whole(0) && (whole(1) || constant || in_memory_at(1, &[Register::RSP]))
        }
        Mnemonic::Push | Mnemonic::Pop => whole(0) && it.op0_register() != Register::RSP,
        Mnemonic::Ret => it.op_count() == 0,
        Mnemonic::Call | Mnemonic::Jmp => {
            it.op0_kind() == OpKind::NearBranch64 || whole(0) || in_memory_at(0, &[Register::RIP])
        }
        _ => it.is_jcc_short_or_near(),
    }
}

/// Writing to one of these sets all 64 bits.
fn is_whole(register: Register) -> bool {
    register.is_gpr64() || register.is_gpr32()
}

/// The first place for a breakpoint that every thread at `start` comes to.
pub fn next_stop(elf: &Elf, start: u64) -> Option<u64> {
    let first = instructions(elf, start).find(|it| can_emulate(it) || it.flow_control() != FlowControl::Next)?;
    can_emulate(&first).then(|| first.ip())
}

/// The last place for a breakpoint in the straight run of code that ends `code`.
pub fn previous_stop(code: &[Instruction]) -> Option<u64> {
    let last = code.iter().rfind(|it| can_emulate(it) || it.flow_control() != FlowControl::Next)?;
    let goes_on = matches!(last.flow_control(), FlowControl::Next | FlowControl::ConditionalBranch);
    (goes_on && can_emulate(last)).then(|| last.ip())
}

/// The address in `lea register, [rip + offset]`.
pub fn address_taken(it: &Instruction) -> Option<u64> {
    (it.mnemonic() == Mnemonic::Lea && it.is_ip_rel_memory_operand()).then(|| it.ip_rel_memory_address())
}

/// The registers after `it`, for which [`can_emulate`] holds. `None` if its memory is out of reach.
pub fn emulate(it: &Instruction, before: &Registers, memory: &Memory) -> Option<Registers> {
    let mut after = Registers { ip: it.next_ip(), ..*before };
    let value = |register: Register| if register.is_gpr() { before.general[register.number()] } else { 0 };
    let address = |operand| it.virtual_address(operand, 0, |register, _, _| Some(value(register)));
    let read = |operand| match it.op_kind(operand) {
        OpKind::Register => Some(value(it.op_register(operand))),
        OpKind::Memory => memory.word(address(operand)?),
        OpKind::NearBranch64 => Some(it.near_branch64()),
        _ => it.try_immediate(operand).ok(),
    };
    let assign = |after: &mut Registers, value: u64| {
        let register = it.op0_register();
        after.general[register.number()] = if register.is_gpr32() { value & 0xFFFF_FFFF } else { value };
    };
    let push = |after: &mut Registers, value: u64| {
        after.general[RSP] = after.general[RSP].wrapping_sub(8);
        memory.write(after.general[RSP], &value.to_le_bytes())
    };
    let pop = |after: &mut Registers| {
        after.general[RSP] = after.general[RSP].wrapping_add(8);
        memory.word(before.general[RSP])
    };
    match it.mnemonic() {
        Mnemonic::Nop | Mnemonic::Endbr64 => {}
        Mnemonic::Lea => assign(&mut after, address(1)?),
        Mnemonic::Mov => assign(&mut after, read(1)?),
        Mnemonic::Push => push(&mut after, read(0)?)?,
        Mnemonic::Pop => {
            let top = pop(&mut after)?;
            assign(&mut after, top);
        }
        Mnemonic::Ret => after.ip = pop(&mut after)?,
        Mnemonic::Call => {
            after.ip = read(0)?;
            push(&mut after, it.next_ip())?;
        }
        _ if holds(it.condition_code(), before.flags) => after.ip = read(0)?,
        _ => {}
    }
    Some(after)
}

fn holds(condition: ConditionCode, flags: u64) -> bool {
    let [carry, parity, zero, sign, overflow] = [0, 2, 6, 7, 11].map(|bit| flags >> bit & 1 == 1);
    match condition {
        ConditionCode::None => true,
        ConditionCode::o => overflow,
        ConditionCode::no => !overflow,
        ConditionCode::b => carry,
        ConditionCode::ae => !carry,
        ConditionCode::e => zero,
        ConditionCode::ne => !zero,
        ConditionCode::be => carry || zero,
        ConditionCode::a => !carry && !zero,
        ConditionCode::s => sign,
        ConditionCode::ns => !sign,
        ConditionCode::p => parity,
        ConditionCode::np => !parity,
        ConditionCode::l => sign != overflow,
        ConditionCode::ge => sign == overflow,
        ConditionCode::le => zero || sign != overflow,
        ConditionCode::g => !zero && sign == overflow,
    }
}
