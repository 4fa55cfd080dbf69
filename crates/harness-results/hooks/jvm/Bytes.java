package harness;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Part of a class file, as it is written. A number that does not fit its field is an ArithmeticException. */
final class Bytes extends ByteArrayOutputStream {
    Bytes u1(int... values) {
        for (int value : values) {
            write(value);
        }
        return this;
    }

    Bytes u2(int value) {
        if (value != (char) value) {
            throw new ArithmeticException("too large for a class file");
        }
        return u1(value >> 8, value);
    }

    Bytes s2(int value) {
        if (value != (short) value) {
            throw new ArithmeticException("too far for a jump");
        }
        return u1(value >> 8, value);
    }

    Bytes s4(int value) {
        return u1(value >> 24, value >> 16, value >> 8, value);
    }

    Bytes text(String text) throws IOException {
        new DataOutputStream(this).writeUTF(text);
        return this;
    }

    Bytes range(ByteBuffer source, int from, int to) {
        write(source.array(), from, to - from);
        return this;
    }

    Bytes all(Bytes other) {
        write(other.buf, 0, other.count);
        return this;
    }

    Bytes attribute(int name, Bytes body) {
        return u2(name).s4(body.size()).all(body);
    }
}
