package harness;

/** The instructions that the agent looks for or writes (JVM specification, chapter 6). */
final class Op {
    static final int NOP = 0;
    static final int ACONST_NULL = 1;
    static final int SIPUSH = 17;
    static final int LDC_W = 19;
    static final int ALOAD_0 = 42;
    static final int ASTORE_0 = 75;
    static final int POP = 87;
    static final int DUP = 89;
    static final int DUP_X2 = 91;
    static final int DUP2 = 92;
    static final int DUP2_X1 = 93;
    static final int IINC = 132;
    static final int IFEQ = 153;
    static final int JSR = 168;
    static final int TABLESWITCH = 170;
    static final int LOOKUPSWITCH = 171;
    static final int IRETURN = 172;
    static final int RETURN = 177;
    static final int GETSTATIC = 178;
    static final int PUTSTATIC = 179;
    static final int GETFIELD = 180;
    static final int PUTFIELD = 181;
    static final int INVOKEVIRTUAL = 182;
    static final int INVOKESTATIC = 184;
    static final int INVOKEINTERFACE = 185;
    static final int ATHROW = 191;
    static final int MONITORENTER = 194;
    static final int MONITOREXIT = 195;
    static final int WIDE = 196;
    static final int IFNULL = 198;
    static final int IFNONNULL = 199;
    static final int GOTO_W = 200;
    static final int JSR_W = 201;

    /** One digit for each instruction, forty to a row. Zero where the length varies. */
    private static final String LENGTHS = "1111111111111111232332222211111111111111"
            + "1111111111111122222111111111111111111111"
            + "1111111111111111111111111111111111111111"
            + "1111111111113111111111111111111113333333"
            + "3333333332001111113333333553231133110433"
            + "55";

    private Op() {}

    static int length(int op) {
        return LENGTHS.charAt(op) - '0';
    }

    static boolean isCall(int op) {
        return op >= INVOKEVIRTUAL && op <= INVOKEINTERFACE;
    }

    static boolean isShortJump(int op) {
        return op >= IFEQ && op <= JSR || op == IFNULL || op == IFNONNULL;
    }
}
