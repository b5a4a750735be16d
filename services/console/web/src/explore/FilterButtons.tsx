import { CircleMinus, CirclePlus } from "lucide-preact";
import type { FieldRef } from "../lib/logql";
import { Button } from "../ui/controls";
import { filterBy } from "./actions";

export function FilterButtons({ field, value }: { field: FieldRef; value: string }) {
  const subject = `${field.name} = ${value.slice(0, 80)}`;
  return (
    <>
      <Button look="quiet" icon={CirclePlus} label={`Include ${subject}`} onClick={() => filterBy(field, "=", value)} />
      <Button
        look="quiet"
        icon={CircleMinus}
        label={`Exclude ${subject}`}
        onClick={() => filterBy(field, "!=", value)}
      />
    </>
  );
}
