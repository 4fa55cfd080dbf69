package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CartTest {
    @Test
    void passes() {}

    @Test
    void addsTax() {
        assertEquals(1, 0);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void counts(int items) {
        assertEquals(1, items);
    }

    @Nested
    class Empty {
        @Test
        void throwsUp() {
            throw new IllegalStateException("boom");
        }
    }
}
