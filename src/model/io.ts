export interface Choice<T extends string> {
  readonly value: T;
  readonly label: string;
  readonly description?: string;
}

/** How code below the command line talks to the user. Messages go to stderr. */
export interface Io {
  /** False without a terminal; the three prompts must not be called then. */
  readonly interactive: boolean;
  info(text: string): void;
  success(text: string): void;
  warn(text: string): void;
  /** What is going on now: a spinner's text, or an occasional line. `undefined` clears it. */
  progress(text: string | undefined): void;
  /** Defaults to no. */
  confirm(question: string): Promise<boolean>;
  select<T extends string>(question: string, choices: readonly Choice<T>[]): Promise<T>;
  input(question: string): Promise<string>;
}
