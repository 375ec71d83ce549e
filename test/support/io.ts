/** An `Io` with no terminal, which keeps what it is told. */
export function quietIo() {
  const lines: string[] = [];
  const keep = (text: string) => void lines.push(text);
  const refuse = () => Promise.reject(new Error("there is no terminal to ask on"));
  return {
    lines,
    interactive: false,
    info: keep,
    success: keep,
    warn: keep,
    progress: () => {},
    confirm: refuse,
    select: refuse,
    input: refuse,
  };
}
