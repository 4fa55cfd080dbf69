package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.DisplayName;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FiveTest {
    @BeforeEach
    void before() throws Exception {
        Trace.write("before");
    }

    @AfterEach
    void after() throws Exception {
        Trace.write("after");
    }

    @Test
    @DisplayName("has another name")
    void passes() throws Exception {
        Trace.write("body");
    }

    @Disabled
    @Test
    void disabled() {}

    @Test
    void assumes() {
        Assumptions.assumeTrue(false);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void isOne(int row) {
        assertEquals(1, row, "boom");
    }

    @TestFactory
    Stream<DynamicTest> made() {
        return Stream.of(DynamicTest.dynamicTest("one", () -> {}));
    }

    @TestFactory
    Stream<DynamicTest> unmade() {
        throw new IllegalStateException("boom");
    }

    @Nested
    class Inner {
        @Test
        void passes() {}
    }
}
